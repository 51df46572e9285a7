"""On a daemon's PYTHONPATH, this gives its workers the faults that a native library can have.

A message that holds CRASH, HANG, SPIN, RAISE or GREEDY does that to its worker. One that holds GATE waits for the
file $FAULT_FOLDER/open. While $FAULT_FOLDER/broken exists, every graph fails.
"""

import os
import signal
import sys
import time
from pathlib import Path


def misbehave(text, folder):
    if b"CRASH" in text or (folder / "broken").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if b"HANG" in text:
        time.sleep(3600)
    while b"SPIN" in text:
        pass
    if b"RAISE" in text:
        raise ZeroDivisionError
    if b"GREEDY" in text:
        bytearray(2 << 30)
    while b"GATE" in text and not (folder / "open").exists():
        (folder / "waiting").touch()
        time.sleep(0.02)


if "streamer.pipeline.worker" in sys.orig_argv:
    from streamer.pipeline.answers import Answerer

    answer = Answerer.answer_messages

    def answer_or_misbehave(self, values, *arguments):
        misbehave(b"".join(filter(None, values)), Path(os.environ["FAULT_FOLDER"]))
        return answer(self, values, *arguments)

    Answerer.answer_messages = answer_or_misbehave
