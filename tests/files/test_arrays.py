"""Users' files, as NumPy and as Ascend test programs write them."""

import pickle
import zipfile
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import ascendviz as av
from ascendviz.files import arrays
from ascendviz.files.sources import entries

X = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int32, ">f4"])
def test_every_way_of_saving_gives_the_same_array(dtype, order, tmp_path):
    x = np.array(X, dtype, order=order)
    np.save(tmp_path / "x.npy", x)
    np.savez_compressed(tmp_path / "x.npz", other=1, x=x)
    (tmp_path / "X.BIN").write_bytes(x.tobytes(order))
    for loaded in (
        av.load_array(tmp_path / "x.npy"),
        av.load_array(tmp_path / "x.npz", key="x"),
        av.load_array(tmp_path / "X.BIN", dtype, (2, -1, 4), order),
    ):
        assert loaded.dtype.name == x.dtype.name
        assert loaded.dtype.isnative
        assert loaded.flags.c_contiguous
        assert loaded.astype(int).tolist() == X.tolist()


def test_bfloat16_kept_as_integers(tmp_path):
    np.save(tmp_path / "x.npy", X.astype(ml_dtypes.bfloat16).view(np.uint16))
    assert av.load_array(tmp_path / "x.npy", "bfloat16").astype(int).tolist() == X.tolist()
    with pytest.raises(ValueError, match="holds uint16, and float16 is wanted"):
        av.load_array(tmp_path / "x.npy", "float16")


def test_a_dump_of_the_wrong_size_says_what_would_fit(tmp_path):
    X.astype(np.float32).tofile(path := tmp_path / "x.bin")
    with pytest.raises(ValueError, match=r"96 bytes.*takes 48.*float32 at that shape.*\(4, 3, 4\)"):
        av.load_array(path, "float16", X.shape)
    with pytest.raises(ValueError, match="cut short"):
        av.load_array(path, "float32", (5, 7))
    with pytest.raises(ValueError, match="Give its dtype and shape"):
        av.load_array(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("A file was unpickled.",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "x.npy", np.array([Trap()]))
    np.savez(tmp_path / "x.npz", x=np.array([Trap()]))
    (tmp_path / "plain.npy").write_bytes(pickle.dumps(Trap()))
    for name, cause in ("x.npy", "pickled"), ("x.npz", "pickled"), ("plain.npy", "not a NumPy"):
        with pytest.raises(ValueError, match=cause):
            av.load_array(tmp_path / name)


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_a_file_cut_anywhere_gets_a_message(name, tmp_path):
    (np.save if name == "x.npy" else np.savez)(path := tmp_path / name, X)
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"x\.np. .*(damaged|cut short)"):
            av.load_array(path)


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "x.npz", x=np.zeros(100_000))
    monkeypatch.setattr(arrays, "MOST_BYTES", 10_000)
    with pytest.raises(ValueError, match="the limit"):
        av.load_array(tmp_path / "x.npz")


@pytest.mark.parametrize("save", [np.save, np.savez])
@pytest.mark.parametrize("shape", [-1, (2, -1, 4), (2, 3, 4)])
def test_a_numpy_file_under_another_name_is_read_without_its_header(save, shape, tmp_path):
    with (tmp_path / "x.bin").open("wb") as file:
        save(file, X.ravel().astype(np.float16))
    loaded = av.load_array(tmp_path / "x.bin", "float16", shape)
    assert loaded.tolist() == X.reshape(shape).tolist()


def test_what_is_not_one_plain_array_is_refused(tmp_path):
    np.savetxt(tmp_path / "x.txt", X.ravel())
    with zipfile.ZipFile(tmp_path / "torch.bin", "w") as archive:
        archive.writestr("x/data.pkl", b"..")
    with (tmp_path / "two.npy").open("wb") as file:
        np.save(file, X)
        np.save(file, X)
    causes = {
        "x.txt": "not a raw dump",
        "torch.bin": "torch.save writes a pickle",
        "two.npy": "more bytes",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            av.load_array(tmp_path / name, "int8", -1)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"key": "x"}, "no key 'x'"),
        ({"shape": (4, 3, 2)}, r"has shape \(2, 3, 4\)"),
        ({"shape": (-1, -1)}, "one may be -1"),
        ({"shape": "2, 3, 4"}, "whole numbers"),
    ],
)
def test_an_argument_is_obeyed_or_refused(arguments, says, tmp_path):
    np.save(tmp_path / "x.npy", X)
    with pytest.raises(ValueError, match=says):
        av.load_array(tmp_path / "x.npy", **arguments)


def test_a_sound_file_that_does_not_fit_memory_is_not_called_damaged(tmp_path, monkeypatch):
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.int8, (300 << 20,))  # a sparse file
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=100 << 20))
    with pytest.raises(ValueError, match=r"x\.npy would need 0.3 GiB"):
        av.load_array(tmp_path / "x.npy")

    def no_memory(*arguments, **options):
        raise MemoryError

    np.save(tmp_path / "x.npy", X)
    monkeypatch.setattr(np.lib.format, "read_array", no_memory)
    with pytest.raises(ValueError, match="not enough memory"):
        av.load_array(tmp_path / "x.npy")


def test_a_header_that_asks_for_too_much_is_damage(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match="damaged"):
        av.load_array(tmp_path / "x.npy")


def test_every_array_in_a_folder_is_offered(tmp_path):
    np.save(tmp_path / "a.npy", X)
    np.savez(tmp_path / "b.npz", X)
    np.savez(tmp_path / "both.npz", c=X, d=X)
    X.tofile(tmp_path / "e.BIN")
    np.save(tmp_path / ".f.npy", X)
    for made_by_a_mac in ".DS_Store", "._a.npy":
        (tmp_path / made_by_a_mac).write_bytes(b"\0")
    assert sorted(entries(tmp_path)) == [".f", "a", "b", "c", "d", "e"]


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("y.raw", "y.raw, which is not"),
        ("y", "y, which is not"),
        ("more/y.npy", "more, which is not"),
        ("x.bin", "x twice"),
        ("y.npz", "cut short"),
    ],
)
def test_any_other_file_in_a_folder_is_refused(name, says, tmp_path):
    np.save(tmp_path / "x.npy", X)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(b"1234")
    with pytest.raises(ValueError, match=says):
        entries(tmp_path)


@pytest.mark.parametrize("name", ["x.safetensors", "X.SAFETENSORS", "x.bin"])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int64, bool])
def test_a_safetensors_file(name, dtype, tmp_path):
    x = X.astype(dtype)
    safetensors.numpy.save_file({"x": x, "n": np.array(3)}, tmp_path / name, {"format": "pt"})
    loaded = {key: av.load_array(**entry) for key, entry in entries(tmp_path).items()}
    assert (loaded["x"].dtype, loaded["x"].tolist(), loaded["n"]) == (x.dtype, x.tolist(), 3)
    with pytest.raises(ValueError, match=r"give a key\. It has n, x"):
        av.load_array(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[:-1], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data.replace(b'"U8"     ', b'"F8_E4M3"'), "holds F8_E4M3"),
    ],
)
def test_a_safetensors_file_that_cannot_be_read(change, words, tmp_path):
    header = b'{"x":{"dtype":"U8"     ,"shape":[2],"data_offsets":[0,2]}}'
    data = len(header).to_bytes(8, "little") + header + b"\1\2"
    (path := tmp_path / "x.safetensors").write_bytes(data)
    assert av.load_array(path).tolist() == [1, 2]
    path.write_bytes(change(data))
    with pytest.raises(ValueError, match=words):
        av.load_array(path)
