import io
import os
from pathlib import Path

import pytest
from PIL import Image

from onlearn.io import images
from onlearn.io.errors import BadRow


def picture(format="PNG"):
    file = io.BytesIO()
    Image.new("L", (4, 4)).save(file, format)
    return file.getvalue()


def lay_out(folder, *names, contents=None):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture() if contents is None else contents)


def read(folder):
    return [(os.path.relpath(place, folder), sample.y) for place, sample in images.read(folder, None)]


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM"])
def test_an_image_is_known_by_its_bytes_and_sent_as_it_is(format):
    assert images.recognises(Path("-"), picture(format))
    ((place, sample),) = images.read(Path("upload"), io.BytesIO(picture(format)))
    assert (place, sample.x, sample.y) == ("upload", picture(format), None)


@pytest.mark.parametrize(
    "start", [b"BMI,age,label\n22,31,no\n", b"P1,P2\n1,2\n", b"P1 P2\n1 2\n", b"GIF,label\n"]
)
def test_a_table_is_not_taken_for_an_image(start):
    assert not images.recognises(Path("table"), start)


def test_folders_are_labels_and_are_spread_over_the_run(tmp_path):
    lay_out(tmp_path, *(f"cat/{n}.png" for n in range(4)), "7/A.JPG", "7/no suffix")
    assert images.recognises(tmp_path, b"")
    assert [label for _, label in read(tmp_path)] == ["cat", "7", "cat", "cat", "7", "cat"]


def test_loose_images_have_no_label(tmp_path):
    lay_out(tmp_path, "b.png", "a.png")
    assert read(tmp_path) == [("a.png", None), ("b.png", None)]


def test_what_desktops_leave_is_passed_over(tmp_path):
    lay_out(
        tmp_path,
        "cafe\u0301/1.png",
        "cafe\u0301/._1.png",
        "cafe\u0301/@eaDir/1.png",
        "__MACOSX/a/1.png",
        ".thumbs/1.png",
    )
    lay_out(
        tmp_path,
        "README.txt",
        "cafe\u0301/Thumbs.db",
        "cafe\u0301/.DS_Store",
        "cafe\u0301/Icon\r",
        contents=b"litter",
    )
    os.mkfifo(tmp_path / "pipe.png")
    assert [label for _, label in read(tmp_path)] == ["caf\xe9"]


def test_a_folder_of_mail_with_a_logo_is_not_one_of_images(tmp_path):
    assert not images.recognises(tmp_path, b"")
    lay_out(tmp_path, *(f"cur/{n}" for n in range(9)), contents=b"Subject: hello\n\nhello")
    lay_out(tmp_path, "logo.png")
    assert not images.recognises(tmp_path, b"")


def test_folders_within_folders_are_refused_before_the_first_image(tmp_path):
    lay_out(tmp_path, "a/1.png", "train/cat/1.png")
    assert images.recognises(tmp_path, b"")
    with pytest.raises(BadRow, match=r"train/cat: .* label is unclear"):
        next(images.read(tmp_path, None))


def test_an_empty_or_unreadable_file_is_named(tmp_path):
    lay_out(tmp_path, "cat/1.png", contents=b"")
    with pytest.raises(BadRow, match=r"cat/1\.png: the file is empty"):
        read(tmp_path)
    (tmp_path / "cat/0.png").symlink_to("gone")
    with pytest.raises(BadRow, match=r"cat/0\.png: cannot be read"):
        read(tmp_path)
