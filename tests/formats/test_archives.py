"""tar, Deflate64, and which members of an archive are read."""

import io
import random
import struct
import tarfile
import zipfile
import zlib

import inflate64
import pytest
from support.reading import convert, error, rows
from support.sample_files import xlsx, zipped

A, B = "id,v\n1,a\n", "id,v\n2,b\n"
PAGE = "<table><tr><th>id</th><th>v</th></tr><tr><td>3</td><td>c</td></tr></table>"


def tarred(members, mode="w", form=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=mode, format=form) as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            if text is None:
                member.type, member.linkname = tarfile.SYMTYPE, "a.csv"
            member.size = len(text or "")
            archive.addfile(member, io.BytesIO((text or "").encode()))
    return out.getvalue()


def deflate64(members):
    body = directory = b""
    for name, content in members.items():
        deflater = inflate64.Deflater()
        packed = deflater.deflate(content) + deflater.flush()
        facts = struct.pack("<5H3L2H", 21, 0, 9, 0, 33, zlib.crc32(content), len(packed), len(content), len(name), 0)
        directory += b"PK\1\2\x15\0" + facts + struct.pack("<3H2L", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + facts + name.encode() + packed
    end = struct.pack("<4H2LH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    return body + directory + b"PK\5\6" + end


@pytest.mark.parametrize("seed", range(12))
def test_random_archives_give_all_their_rows_or_fail(seed):
    rng = random.Random(seed)
    shapes = ["id,v\n{},a\n", '{{"id": {}, "v": "a"}}', "<a><r id='{}' v='a'/></a>"]
    folders = ["", "./", "../", "/", "d" * 120 + "/"]
    members = {f"{rng.choice(folders)}{key}": rng.choice(shapes).format(key) for key in range(rng.randint(1, 5))}
    expected = [(key, "a") for key in range(len(members))]
    tar = tarred(
        members, rng.choice(["w", "w:gz", "w:bz2", "w:xz"]), rng.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    )
    for content in (tar, deflate64({name: text.encode() for name, text in members.items()})):
        assert rows(content) == expected
        cut = convert(content[: rng.randrange(1, len(content))])
        assert cut.error or cut.values == expected


def test_tar_cut_between_members_fails():
    whole = tarred({"a.csv": A, "b.csv": B})
    for length in (300, 515, 1024, 1100, 2048):
        assert "tar is cut off" in error(whole[:length])


def test_link_is_not_followed():
    assert rows(tarred({"a.csv": A, "b.csv": None})) == [(1, "a")]


def test_deflate64_is_checked_and_may_hold_a_workbook():
    content = deflate64({"a.csv": A.encode()})
    assert "damaged" in error(content.replace(struct.pack("<L", zlib.crc32(A.encode())), b"0000"))
    book = zipfile.ZipFile(io.BytesIO(xlsx(one=[["id", "v"], [1, "a"]])))
    assert rows(deflate64({name: book.read(name) for name in book.namelist()})) == [(1, "a")]


def test_member_picks_from_an_archive():
    files = {"x/stops.txt": A, "routes.txt": "route,colour\n9,red\n", "__MACOSX/x/._stops.txt": "\0"}
    for content in (zipped(**files), tarred(files), zipped(**{"inner.zip": zipped(**files)})):
        result = convert(content, read={"member": "*stops.*"})
        assert (result.values, result.notes.warnings) == ([(1, "a")], [])
        assert "routes.txt" in error(content, read={"member": "trips.*"})
        assert "read.member" in error(content)


def test_member_that_would_be_passed_over_and_has_the_same_header_fails_the_file():
    others = {"manifest.csv": "file,rows\na.csv,1\n", "README.txt": "Hello, you.\nBye, now.\n"}
    assert rows(zipped(**{"a.csv": A}, **others)) == [(1, "a")]
    content = zipped(**{"a.csv": A, "licence.csv": B}, **others)
    assert '"licence.csv" would be passed over' in error(content)
    assert rows(content, read={"member": "licence.*"}) == [(2, "b")]
    assert rows(tarred({"b.html": PAGE, "README": "Hello"})) == [(3, "c")]
