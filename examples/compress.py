"""Compress UTF-8 text by GPT-2's predictions. A file that one device writes is read by any other.

Usage: python compress.py {pack,unpack} SOURCE TARGET [--model distilbert/distilgpt2]

The decoder must find exactly the encoder's probabilities: one wrong bit spoils all that follows. Yet the encoder
takes a whole window in one pass, and the decoder goes token by token. ISOBIT_DEVICE chooses the device.
"""

import argparse
import struct
import zlib
from pathlib import Path

import isobit as ib
from gpt2 import GPT2, load

MAGIC = b"isobit-gpt2\x01"
HEADER = struct.Struct("<II")
"""Before each window, its tokens and its bytes."""


def frequencies(logits: ib.Array) -> ib.Array:
    """Return integers in proportion to the probabilities. None is 0, so any token can be coded."""
    return ib.astype(ib.exp(logits - ib.max(logits, axis=-1, keepdims=True)) * 2**30, ib.int64) + 1


def pack_window(model: GPT2, tokens: list[int]) -> int:
    """Return one number that holds the tokens, in an asymmetric numeral system."""
    before = ib.asarray([model.config["bos_token_id"], *tokens[:-1]])
    counts = frequencies(model.logits(before, ib.asarray(0), model.new_cache()))
    distances = ib.arange(counts.shape[1]) - ib.asarray(tokens)[:, None]
    sums = [ib.sum(it, axis=1) for it in (counts * (distances < 0), counts * (distances == 0), counts)]
    number = 0
    for start, count, total in reversed(ib.stack(sums, axis=1).tolist()):
        number = number // count * total + start + number % count
    return number


def unpack_window(model: GPT2, number: int, length: int) -> list[int]:
    """Return the tokens that `pack_window` was given."""
    tokens, cache = [model.config["bos_token_id"]], model.new_cache()
    for position in range(length):
        counts = frequencies(model.step(ib.asarray(tokens[-1:]), ib.asarray(position), cache)[0])
        ends = ib.cumulative_sum(counts)
        number, place = divmod(number, int(ends[-1]))
        token = int(ib.searchsorted(ends, place, side="right"))
        count = int(counts[token])
        number = number * count + place - (int(ends[token]) - count)
        tokens.append(token)
    if number != 0:
        raise ValueError("the file is damaged, or another model wrote it")
    return tokens[1:]


def checksum(tokens: list[int]) -> bytes:
    """Return four bytes that depend on all the tokens."""
    return struct.pack("<I", zlib.crc32(struct.pack(f"<{len(tokens)}I", *tokens)))


def pack(model: GPT2, tokens: list[int]) -> bytes:
    """Return the file for some tokens."""
    parts = [MAGIC, checksum(tokens)]
    for first in range(0, len(tokens), model.length):
        window = tokens[first : first + model.length]
        number = pack_window(model, window)
        size = (number.bit_length() + 7) // 8
        parts += [HEADER.pack(len(window), size), number.to_bytes(size, "little")]
    return b"".join(parts)


def unpack(model: GPT2, data: bytes) -> list[int]:
    """Return the tokens of a file."""
    if not data.startswith(MAGIC):
        raise ValueError("this program did not write the file")
    tokens, at = [], len(MAGIC) + 4
    while at + HEADER.size <= len(data):
        length, size = HEADER.unpack_from(data, at)
        at += HEADER.size + size
        if length > model.length or at > len(data):
            break
        tokens += unpack_window(model, int.from_bytes(data[at - size : at], "little"), length)
    if at != len(data) or not data.startswith(checksum(tokens), len(MAGIC)):
        raise ValueError("the file is damaged")
    return tokens


def main() -> None:
    """Write a new file, and print both sizes."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["pack", "unpack"])
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    given = parser.parse_args()
    try:
        if given.target.exists():
            raise FileExistsError(f"{given.target} exists already")
        data = given.source.read_bytes()
        model, tokenizer = load(given.model)
        if given.action == "pack":
            tokens = tokenizer.encode(data.decode()).ids
            if tokenizer.decode(tokens, skip_special_tokens=False).encode() != data:
                raise ValueError("this model's tokenizer would change the text")
            result = pack(model, tokens)
        else:
            result = tokenizer.decode(unpack(model, data), skip_special_tokens=False).encode()
        given.target.write_bytes(result)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{given.source}: {error}\n")
    print(f"{len(data)} bytes to {len(result)}, on {ib.default_device()}")


if __name__ == "__main__":
    main()
