"""Opening a large file so that its rows come a few megabytes at a time.

Each chunk is read behind the file's first rows, from which the layout was worked out. They also
show the chunk how each column writes its numbers, so that it is read as the whole file would be.
"""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from evoensemble._errors import InputError
from evoensemble.io._arff import is_arff
from evoensemble.io._body import Body
from evoensemble.io._count import count_byte
from evoensemble.io._delimited import find_layout, holds_sample, layout_guesses, open_delimited
from evoensemble.io._formats import may_be_text, open_content, open_file
from evoensemble.io._parquet import open_parquet
from evoensemble.io._source import blocks, open_stream, rejoined, unpack
from evoensemble.io._split import LONGEST_ROW, SPACES, WIDE_SPACES
from evoensemble.io._table import Opened, RawRows, Request, Wanted
from evoensemble.io._text import Transcoder

CHUNK_BYTES = 2**23


@contextmanager
def open_in_chunks(source: str, request: Request) -> Iterator[Opened]:
    """A small file, a workbook or an ARFF file is opened whole."""
    if request.sheet is not None or (source == "-" and not hasattr(sys.stdin, "buffer")):
        yield open_file(source, request)
        return
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdin.buffer if source == "-" else _opened(source, stack)
        magic = file.read(8)
        if magic.startswith(b"PAR1\x15") and file.seekable():
            yield open_parquet(file, CHUNK_BYTES // 8)
        else:
            yield _open_blocks(stack.enter_context(open_stream(magic, file)), request)


def _opened(source: str, stack: ExitStack) -> IO[bytes]:
    return stack.enter_context(Path(source).expanduser().open("rb"))


def _open_blocks(stream: IO[bytes], request: Request) -> Opened:
    raw = blocks(stream, CHUNK_BYTES)
    start = next(raw, b"")
    if len(start) < CHUNK_BYTES:
        return open_content(start, None, request)
    if may_be_text(start):
        transcoder = Transcoder(request.encoding, request.notes)
        if not is_arff(text := transcoder.convert(start)):
            rest = (transcoder.convert(block, final=not block) for block in chain(raw, [b""]))
            return _open_text(text, rest, request, transcoder.encoding)
    return open_content(unpack(rejoined(start, stream)), None, request)


def _open_text(text: bytes, rest: Iterator[bytes], request: Request, encoding: str) -> Opened:
    guesses = {"format": "text", "encoding": encoding}
    while True:
        cut = text.rfind(b"\n") + 1
        if holds_sample(text[:cut], request):
            trial = replace(request, notes=[])
            body = find_layout(text[:cut], trial)
            if body.sample[-1].end + 2 < count_byte(body.data, b"\n"):
                break
        if not (more := b"".join(islice(rest, len(text) // CHUNK_BYTES + 2))):
            return open_delimited(text, request, guesses)
        text += more
    request.notes.extend(trial.notes)
    head = b"".join(islice(io.BytesIO(body.data), body.sample[-1].end))
    rest = chain([body.data[len(head) :] + text[cut:]], rest)
    chunks = partial(_chunks, replace(body, data=head, request=request), rest)
    guesses |= layout_guesses(body)
    return Opened(body.names, None, guesses, body.header is not None, chunks=chunks)


def _chunks(head: Body, texts: Iterator[bytes], wanted: Wanted) -> Iterator[RawRows]:
    """`head` holds the lines to the end of the sample, and `texts` all that follows."""
    size, last_line = max(CHUNK_BYTES // 2, 8 * len(head.data)), head.sample[-1].end
    whole_rows, pending, gap = _whole_rows(head.sep), b"", 0

    def marked(rows: RawRows) -> RawRows:
        n_repeated = int((rows.lines <= last_line + gap).sum()) if gap else 0
        return replace(rows, n_repeated=n_repeated)

    for text in texts:
        pending += text
        if len(pending) < size:
            continue
        cut = pending.rfind(b"\n") + 1
        if whole_rows and b'"' in pending and (found := whole_rows.match(pending)):
            cut = found.end()
        body = replace(head, data=head.data + pending[:cut], gap=gap)
        # Rows that would be skipped at the end of the file wait until more is known.
        end = body.end([])
        if (used := end + 1 - len(head.data)) > 0:
            yield marked(body.rows(wanted, end))
            gap += count_byte(pending, b"\n", 0, used)
            pending = pending[used:]
        elif len(pending) - cut > LONGEST_ROW:
            line = last_line + gap + count_byte(pending, b"\n", 0, cut) + 1
            raise InputError(f"line {line} has a quote that is never closed, or has no end")
    yield marked(replace(head, data=head.data + pending, gap=gap).load(wanted))


def _whole_rows(sep: str) -> re.Pattern[bytes] | None:
    """Matches rows to their line ends. A quote opens a cell only at its start, after any spaces."""
    if sep in (SPACES, WIDE_SPACES):
        return None
    starts = rb"(?:(?<![^\n])|(?<=%b))" % re.escape(sep.encode())
    quoted = rb'%b *+"[^"]*+(?:""[^"]*+)*+"' % starts
    other = rb'(?!%b *+")[" ]' % starts
    return re.compile(rb'(?:(?:[^" \n]++|%b|%b)*+\n)*+' % (quoted, other))
