import io
import json
import os
import zipfile
from dataclasses import dataclass, is_dataclass

import numpy as np
import pytest

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files import archive
from FourierSSMLib.files.archive import Archive
from FourierSSMLib.files.output import atomic, refuse_overwriting, write_text
from FourierSSMLib.files.schema import ARRAY, NUMBER_OR_TEXT, many, named, optional, record
from FourierSSMLib.model.model import load


@dataclass(frozen=True)
class Leaf:
    array: np.ndarray
    pair: tuple[int, str]


@dataclass(frozen=True)
class Tree:
    choice: int | float | str | None
    named: dict[str, np.ndarray | None]
    leaves: tuple[Leaf, ...]


LEAF = record(Leaf, values=("array", ARRAY), pair=many(NUMBER_OR_TEXT))
TREE = record(Tree, choice=optional(NUMBER_OR_TEXT), named=named(optional(ARRAY)), leaves=many(LEAF))
TREE_FILE = Archive("tree", TREE, ())


def random_array(random):
    values = 99 * random.random(random.integers(0, 4, random.integers(0, 4)))
    return np.asarray(values, random.choice(["f4", "f8", "i2", "u1", "?", "c16"]), order=random.choice(["C", "F"]))


def random_tree(random):
    leaves = tuple(Leaf(random_array(random), (n, "é\n")) for n in range(random.integers(3)))
    choice = [3, 3.0, random.random(), np.inf, "3", True, None][random.integers(7)]
    return Tree(choice, {"array": random_array(random), "type": None}, leaves)


def assert_identical(found, expected):
    assert type(found) is type(expected)
    if is_dataclass(expected):
        found, expected = vars(found), vars(expected)
    if isinstance(expected, dict):
        found, expected = list(found.items()), list(expected.items())
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def rewritten(path, **members):
    with zipfile.ZipFile(path) as old:
        content = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in (content | members).items():
            new.writestr(name, data)
    return path


@pytest.fixture
def saved(tmp_path):
    TREE_FILE.write(tmp_path / "a.fssm", random_tree(np.random.default_rng(0)))
    return tmp_path / "a.fssm"


@pytest.mark.parametrize("seed", range(20))
def test_saving_then_loading_changes_nothing_and_saving_again_gives_the_same_bytes(tmp_path, seed):
    tree = random_tree(np.random.default_rng(seed))
    TREE_FILE.write(tmp_path / "a", tree)
    assert_identical(loaded := TREE_FILE.read(tmp_path / "a"), tree)
    TREE_FILE.write(tmp_path / "b", loaded)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert {member.date_time[0] for member in zipfile.ZipFile(tmp_path / "a").infolist()} == {1980}


def test_a_cut_or_altered_archive_is_refused_or_unharmed(saved):
    whole, tree, random = saved.read_bytes(), TREE_FILE.read(saved), np.random.default_rng(0)
    for place in random.integers(len(whole), size=150):
        saved.write_bytes(whole[:place])
        with pytest.raises(InputError, match=r"a\.fssm"):
            TREE_FILE.read(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << random.integers(8)]) + whole[place + 1 :])
        try:
            assert_identical(TREE_FILE.read(saved), tree)
        except InputError as error:
            assert "a.fssm" in str(error)


@pytest.mark.parametrize(
    "manifest, cause",
    [
        ({"format": "FourierSSM", "version": TREE_FILE.version + 1}, "newer FourierSSM"),
        ({"format": "other", "version": 99}, "cannot be read as a FourierSSM tree"),
        ({"format": "FourierSSM", "version": 1, "content": {"type": "Popen", "fields": {}}}, "another kind"),
        ([], "another kind"),
    ],
)
def test_a_newer_or_foreign_archive_is_refused_by_name(saved, manifest, cause):
    with pytest.raises(InputError, match=rf"a\.fssm: .*{cause}"):
        TREE_FILE.read(rewritten(saved, **{"manifest.json": json.dumps(manifest)}))


def test_an_old_file_goes_through_each_migration_in_turn(saved):
    steps = (lambda tree: tree | {"choice": "second"}, lambda tree: tree | {"choice": tree["choice"] + ", third"})
    assert Archive("tree", TREE, steps).read(saved).choice == "second, third"


def test_a_pickle_inside_an_archive_is_never_run(saved, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(pickled := io.BytesIO(), np.array([MakesAFile()]))
    with pytest.raises(InputError):
        TREE_FILE.read(rewritten(saved, **{"0.npy": pickled.getvalue()}))
    assert not (tmp_path / "ran").exists()


def test_an_archive_that_unpacks_beyond_the_limit_or_claims_a_vast_array_is_refused(saved, monkeypatch):
    np.lib.format.write_array_header_1_0(
        vast := io.BytesIO(), {"descr": "f8", "fortran_order": False, "shape": (2**55,)}
    )
    with pytest.raises(InputError, match="damaged"):
        TREE_FILE.read(rewritten(saved, **{"0.npy": vast.getvalue()}))
    monkeypatch.setattr(archive, "MAX_ARCHIVE_BYTES", 10**6)
    with pytest.raises(InputError, match="would unpack to 2 MB"):
        TREE_FILE.read(rewritten(saved, **{"0.npy": bytes(2 * 10**6)}))


def test_a_model_whose_structure_is_named_like_a_path_is_refused(knee_model, tmp_path):
    knee_model.save(path := tmp_path / "a.fssm")
    with zipfile.ZipFile(path) as file:
        manifest = file.read(archive.MANIFEST).replace(b'"femur"', b'"/../../femur"')
    with pytest.raises(InputError, match="cannot be read as a FourierSSM model"):
        load(rewritten(path, **{archive.MANIFEST: manifest}))


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(saved):
    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt), atomic(saved) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_an_output_that_cannot_be_made_is_refused_by_name(saved):
    for path, cause in [(saved.parent, "is a folder"), (saved / "b", "b: cannot be written")]:
        with pytest.raises(InputError, match=cause), atomic(path):
            pass


def test_an_input_is_not_overwritten_under_any_name(saved, tmp_path):
    if os.name == "posix":  # on Windows it takes a privilege
        (tmp_path / "soft").symlink_to(saved)
    (tmp_path / "hard").hardlink_to(saved)
    refuse_overwriting([tmp_path / "new"], [saved, None, tmp_path / "gone"])
    for alias in (*tmp_path.iterdir(), tmp_path / f"../{tmp_path.name}/a.fssm"):
        with pytest.raises(InputError, match="is an input"):
            refuse_overwriting([alias], [saved])


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_a_private_file_stays_private_when_it_is_replaced(saved):
    saved.chmod(0o600)
    write_text(saved, "new")
    assert saved.stat().st_mode & 0o777 == 0o600
