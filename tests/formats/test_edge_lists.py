import pytest

from streamer import StreamerError
from streamer.labels import label_codes

WEIGHTED_PATH = ([0, 0, 0], {(0, 1): (0.5, 0), (1, 2): (1250, 0)})


@pytest.mark.parametrize("extension", ["edgelist", "txt"])
@pytest.mark.parametrize(
    ("text", "nodes", "edges"),
    [
        ("north east\neast south\n", 3, 2),
        ("10 500\n500 7\n", 3, 2),
        ("room#1 room#2\nroom#2 hall\nhall room#3\n", 4, 3),
        ("a b\nb c\nd\n", 4, 2),
        ("d\na b\nb c", 4, 2),
        ("1 2\n2 3\n4\n", 4, 2),
        ("# one\n% two\n#three\na b # four\n\n  b   c  \n", 3, 2),
        ("source a\na target\nsource target\n", 3, 3),
        ("source target\nsource a\na target\n", 3, 3),
        ("source target\na b\nb c\n", 3, 2),
        ("1 100000\n1e+05 3.0\n3 1.000e+00\n1.5 1E5\n4.0\n4 1\n", 6, 5),
        ("hub 1\n1 2\n2 3\n", 4, 3),
        ("007 7\n7 1000000000000000\n", 3, 2),
        ("-1 2\n2 3\n-4\n", 4, 2),
        ("New York\tBoston\nBoston\tLos Angeles\n", 3, 2),
        ('"New York" Boston\nBoston "#1"\n', 3, 2),
        ("1 2\t1\n2 3\t1\n", 3, 2),
        ("```text\na b\nb c\n```\n", 3, 2),
        ("```\n1 2\n2 3\n```\n", 3, 2),
        ("Roads\n1 2\n2 3\n", 3, 2),
        ("The roads, in 2020\n\n1 2\n2 3\n", 3, 2),
        ("Zoé a\nZoe\u0301 b\n", 3, 2),
        ("C1 C2\nC2 N\nN O\n", 4, 3),
        ("graph file\nfile mol\nmol path\n", 4, 3),
        ("a b {}\nb c {'colour': 'a, # b'}\n", 3, 2),
    ],
)
def test_names(text, nodes, edges, extension, read_one):
    labels, found = read_one(f"g.{extension}", text)
    assert (len(labels), len(found)) == (nodes, edges)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.csv", "Source,Target,Weight\na,b,0.5\nb,c,1250\n"),
        ("g.CSV", "\ufeffSOURCE ; target ; WEIGHT\r\n a ; b ; 0,5\r\n;;\r\n\r\nb\u00a0;c;1250\r\n"),
        ("g.csv", 'Friends in 2020,,\n\nsource,target,weight\n"é, ""x""", "b","0,5"\nb,c,1250'),
        ("g.csv", "sep=;\nWeight;Type;Source;Target;\n0.5;Directed;a;b;\n1250;;b;c;\n"),
        ("g.csv", ",from,to,weight\n0,a,b,0.5\n,from,to,weight\n1,b,c,1.25e3\n"),
        ("g.csv", "a,b,0.5\nb,c,1250\n"),
        ("g.csv", "u,v,w\n1,2,.5\n2,3,1250.\n"),
        ("g.csv", "person,friend,weight\n#a,b,0.5\nb,%c,1250\n"),
        ("g.tsv", "Source\tTarget\tWeight\na a\tb\t0,5\nb\tc\t1250\n"),
        ("g.txt", "a b 0,5\nb c 1250,0\n"),
        ("g.txt", "1, 2, 0.5\n2, 3, 1250\n"),
        ("g.edgelist", "a b {'weight': 0.5, 'k': 'x'}\nb c {'k': 1, 'weight': np.float64(1250.0)}\n"),
    ],
)
def test_tables_as_people_save_them(name, text, read_one):
    assert read_one(name, text) == WEIGHTED_PATH


@pytest.mark.parametrize(
    ("name", "text", "option", "options"),
    [
        ("g.txt", "0 1 2 0.5\n1 2 3 1250\n", "--source-column", {"source_column": 2, "target_column": 3, "weight": 4}),
        (
            "g.csv",
            "n,x,y\n.5,1,2\n1250,2,3",
            "--source-column",
            {"source_column": "X", "target_column": "y", "weight": "n"},
        ),
        ("g.csv", 'from,to,weight\na,b,0.5\nb,c,"1,250"\n', "--decimal", {"decimal": "."}),
        ("g.csv", "from;to;weight\na;b;0,5\nb;c;1.250\n", "--decimal", {"decimal": ","}),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(name, text, option, options, read_one):
    with pytest.raises(StreamerError, match=option):
        read_one(name, text)
    assert read_one(name, text, **options) == WEIGHTED_PATH


def test_a_first_row_that_may_be_a_header(read_one):
    text = "person,friend\nann,bo\n"
    with pytest.raises(StreamerError, match="--header or --no-header"):
        read_one("g.csv", text)
    assert [len(read_one("g.csv", text, header=header)[0]) for header in (True, False)] == [2, 4]


@pytest.mark.parametrize("rows", ["0 1\n1 2\n2 3\n3 0\n0 2\n", "1 2\n2 3\n3 4\n4 1\n1 3\n"])
def test_a_first_row_that_may_count_nodes_and_edges(rows, read_one):
    with pytest.raises(StreamerError, match="--no-header for an edge, or --header"):
        read_one("g.txt", "4 5\n" + rows)
    assert read_one("g.txt", "4 5\n" + rows, header=True) == read_one("g.txt", rows)
    assert len(read_one("g.txt", "4 5\n" + rows, header=False)[1]) == len(read_one("g.txt", "4 6\n" + rows)[1]) == 6


def test_edge_labels_and_no_weights(read_one):
    x, y = label_codes("xy")
    labelled = ([0, 0, 0], {(0, 1): (1, x), (1, 2): (1, y)})
    assert read_one("g.csv", "from,to,weight,k\na,b,-1,x\nb,c,2,y\n", edge_label="k", weight="none") == labelled
    assert read_one("g.txt", "a b x\nb c y\n", edge_label="3") == labelled
    assert read_one("g.edgelist", "a b {'k': 'x'}\nb c {'k': 'y'}\n", edge_label="k") == labelled


def test_a_missing_weight_is_one(read_one):
    assert read_one("g.csv", "from,to,weight\n0,1,\n1,2,\n2,3,\n3,4,5\n")[1][2, 3] == (1, 0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing\n", "no nodes"),
        ("a b\nb c\nNew York c\n", "line 3: the row has 3 cells"),
        ("a b 1\nb c 2\nc d\n", "line 3: the row has 2 cells"),
        ("a b 1\nb c 2\nc d x\n", "line 3: the weight 'x'"),
        ("a b 1\nb c nan\n", "NaN"),
        ("a b 1\nb c inf\n", "infinite"),
        ("a b 1\nb c -2\n", "negative"),
        ("from,to\na,b\n,c\n", "line 3: an end is empty"),
        ('a b\n"b c\n', "line 2: a quotation mark"),
        ("1 2\n\uff12 3\n", "line 2: .*digits 0 to 9"),
        ("1 2\n2 NA\n", "line 2: .*'NA'"),
        ("1 2\n2 3\nEnd\n", "line 3: the nodes are numbers"),
        ("a #b\n#b c\n", "double quotes"),
        ("a-b\nb-c\n", "--delimiter"),
        ("0 1 0 1\n1 0 1 0\n0 1 0 1\n1 0 1 0\n", "which of the 4 columns"),
    ],
)
def test_nothing_is_misread(text, words, read_one):
    with pytest.raises(StreamerError, match=words):
        read_one("g.edgelist", text)
