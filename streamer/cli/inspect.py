"""`streamer inspect`."""

import json

import click


@click.command()
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print the card as a JSON object.")
def inspect(model: str, as_json: bool) -> None:
    """Print a model's card: its data, classes, input, settings and validated accuracy."""
    from streamer.model.card import card_of, card_text
    from streamer.model.storage import load_model

    loaded = load_model(model)
    click.echo(json.dumps(card_of(loaded), indent=2) if as_json else card_text(loaded))
