"""PNG and JPEG against Pillow and OpenCV."""

import struct
import zlib

import cv2
import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from skimage import data

PHOTO = Image.fromarray(data.astronaut()[100:137, 200:250])


def read(path):
    return np.asarray(ib.image.read(path))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 2), (5, 7, 3), (1, 1, 4)])
def test_png_keeps_every_bit(tmp_path, shape, dtype):
    a = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    ib.image.write(tmp_path / "é.PNG", ib.asarray(a))
    assert_array_equal(read(tmp_path / "é.PNG"), a, strict=True)
    theirs = cv2.imdecode(np.fromfile(tmp_path / "é.PNG", np.uint8), cv2.IMREAD_UNCHANGED)
    assert_array_equal(theirs if a.ndim == 2 else theirs[..., 2], a if a.ndim == 2 else a[..., 0])


@pytest.mark.parametrize(
    ("name", "mode", "seen", "options"),
    [
        ("a.png", "1", "L", {}),
        ("a.png", "P", "RGB", {}),
        ("a.png", "P", "RGBA", {"transparency": 10}),
        ("a.jpg", "L", "L", {}),
        ("a.jpg", "RGB", "RGB", {"progressive": True}),
        ("a.jpg", "CMYK", "RGB", {}),
        ("misnamed.png", "RGB", "RGB", {"format": "JPEG"}),
    ],
)
def test_files_as_others_save_them(tmp_path, name, mode, seen, options):
    PHOTO.convert(mode).save(tmp_path / name, **options)
    expected = np.asarray(Image.open(tmp_path / name).convert(seen))
    np.testing.assert_allclose(read(tmp_path / name), expected, atol=mode == "CMYK")


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_photographs_come_upright(tmp_path, name):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        PHOTO.save(tmp_path / name, exif=exif)
        assert_array_equal(read(tmp_path / name), np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name))))


def test_jpeg_quality(tmp_path):
    ib.image.write(tmp_path / "ours.jpeg", ib.asarray(np.asarray(PHOTO)), quality=70)
    PHOTO.save(tmp_path / "theirs.jpeg", quality=70)
    assert_array_equal(np.asarray(Image.open(tmp_path / "ours.jpeg")), np.asarray(Image.open(tmp_path / "theirs.jpeg")))


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_file_cut_anywhere_is_an_error(tmp_path, name):
    path = tmp_path / name
    PHOTO.save(path)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 2, 37):
        path.write_bytes(whole[:length])
        with pytest.raises(OSError, match=name):
            read(path)


def test_damage_and_size_are_named(tmp_path):
    path = tmp_path / "a.png"
    PHOTO.save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[:100] + bytes([whole[100] ^ 1]) + whole[101:])
    with pytest.raises(OSError, match="damaged PNG"):
        read(path)
    header = b"IHDR" + struct.pack(">II", 2**30, 2**30) + whole[24:29]
    path.write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    with pytest.raises(OSError, match="1073741824 by 1073741824 pixels"):
        read(path)


def test_a_refused_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.jpg"
    path.write_text("old")
    with pytest.raises(TypeError, match="uint8"):
        ib.image.write(path, ib.zeros((2, 2)))
    with pytest.raises(OSError, match="65500"):
        ib.image.write(path, ib.zeros((1, 70000), dtype=ib.uint8))
    assert path.read_text() == "old"


def test_stray_bytes_in_a_jpeg_are_damage_only_if_they_could_be_pixels(tmp_path):
    path = tmp_path / "a.jpg"
    PHOTO.save(path)
    whole, clean = path.read_bytes(), read(path)
    path.write_bytes(whole.replace(b"\xff\xc0", b"stray\xff\xc0", 1))
    assert_array_equal(read(path), clean)
    for filler in b"\0", b"\0" * 500, b"\xaa" * 40, "Caméra © 東京".encode() * 2, b"Camera 3\r\nISO=100\0" * 3:
        path.write_bytes(whole[:-2] + filler + whole[-2:])
        assert_array_equal(read(path), clean)
    path.write_bytes(whole[:-2] + whole[-300:-200] + whole[-2:])
    with pytest.raises(OSError, match="extraneous"):
        read(path)


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_bytes_are_those_of_a_file(tmp_path, kind):
    x, path = ib.asarray(np.asarray(PHOTO)), tmp_path / f"photo.{kind}"
    ib.image.write(path, x, quality=70)
    encoded = ib.image.encode(x, kind, quality=70)
    assert encoded == path.read_bytes()
    for given in (encoded, bytearray(encoded), memoryview(encoded)):
        assert_array_equal(np.asarray(ib.image.decode(given)), read(path), strict=True)
    for damaged, cause in ((encoded[:200], "damaged"), (b"", "it is empty"), (b"GIF89a", "neither")):
        with pytest.raises(OSError, match=f"decode: .*{cause}"):
            ib.image.decode(damaged)
    with pytest.raises(OSError, match="max_pixels is 9"):
        ib.image.decode(encoded, max_pixels=9)
    with pytest.raises(TypeError, match="encode: a .* not float32"):
        ib.image.encode(ib.ones((2, 2)), kind)
