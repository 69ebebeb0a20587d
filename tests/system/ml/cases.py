"""cases.py CASE A B: a library writes through one mount, and must read the same through the other."""
import multiprocessing
import sys
from pathlib import Path

import h5py
import numpy
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from safetensors import safe_open
from safetensors.torch import save_file
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh


def weights(step):
    """About 30 MB, of a size and with values that depend on the step."""
    source = torch.Generator().manual_seed(step)
    sizes = [2, 1000, 70002, 300000, 7000000 + step * 37 % 5 * 100002]
    return {f"layer{i}": torch.rand(size, generator=source) for i, size in enumerate(sizes)}


def check_same(found, wanted):
    assert found.keys() == wanted.keys()
    for name in wanted:
        assert torch.equal(found[name], wanted[name]), name


def turns(a, b):
    """Yields a step, its writer's mount and its reader's. Each mount both repeats a part and swaps it."""
    for step, (writer, reader) in enumerate([(a, b), (a, b), (b, a), (b, a), (a, b)]):
        yield step, writer, reader


def save_and_load(a, b):
    for step, writer, reader in turns(a, b):
        torch.save(weights(step), writer / "in-place.pt")
        check_same(torch.load(reader / "in-place.pt"), weights(step))
        check_same(torch.load(reader / "in-place.pt", mmap=True), weights(step))
        torch.save(weights(step), writer / "next.pt")
        (writer / "next.pt").replace(writer / "latest.pt")
        check_same(torch.load(reader / "latest.pt"), weights(step))


def safetensors(a, b):
    earlier = {}
    for step, writer, reader in turns(a, b):
        save_file(weights(step), writer / "next")
        (writer / "next").replace(writer / "model.safetensors")
        # These still map the file that has just lost its name, and have not been read yet.
        if earlier:
            check_same(earlier, weights(step - 1))
        with safe_open(reader / "model.safetensors", "pt") as model:
            earlier = {name: model.get_tensor(name) for name in model.keys()}
        assert f"{reader}/model.safetensors\n" in Path("/proc/self/maps").read_text()
    check_same(earlier, weights(step))


def distributed_checkpoint(a, b):
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (2,))
    mounts = (a, b) if dist.get_rank() == 0 else (b, a)

    def sharded(tensors):
        return {name: distribute_tensor(tensor, mesh, [Shard(0)]) for name, tensor in tensors.items()}

    for step, writer, reader in turns(*mounts):
        name = f"step{step % 2}"
        checkpoint.save(sharded(weights(step)), checkpoint_id=writer / name)
        assert len(list((reader / name).glob("*.distcp"))) == 2
        # Whole tensors need both ranks' files.
        whole = {key: torch.zeros_like(tensor) for key, tensor in weights(step).items()}
        checkpoint.load(whole, checkpoint_id=reader / name)
        check_same(whole, weights(step))
    dist.destroy_process_group()


class Samples(torch.utils.data.Dataset):
    def __init__(self, root):
        self.paths = sorted(root.glob("*/*.npy"))

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return int(self.paths[index].stem), numpy.load(self.paths[index], mmap_mode="r" if index % 2 else None).copy()


def data_loader(a, b):
    count = 600

    def sample(number, epoch):
        return numpy.arange(3000) * (number + 1) + epoch

    for number in range(count):
        (a / str(number % 10)).mkdir(exist_ok=True)
        numpy.save(a / f"{number % 10}/{number}.npy", sample(number, 0))
    loader = torch.utils.data.DataLoader(Samples(b), batch_size=16, shuffle=True, num_workers=4,
                                         persistent_workers=True)
    for epoch in range(3):
        seen = []
        for numbers, batch in loader:
            for number, values in zip(numbers.tolist(), batch):
                assert numpy.array_equal(values, sample(number, epoch if number % 7 == 0 else 0)), number
                seen.append(number)
        assert sorted(seen) == list(range(count))
        for number in range(0, count, 7):
            numpy.save(a / f"{number % 10}/{number}.npy", sample(number, epoch + 1))


def rows(step):
    return numpy.random.default_rng(step).random((300, 1000))


def follow_hdf5(path, writer):
    """In a process of its own, since the library shares a file that one process opens twice."""
    writer.recv()
    try:
        h5py.File(path, "r+")
    except BlockingIOError:
        writer.send("locked")
    writer.recv()
    with h5py.File(path, "r", swmr=True) as file:
        table = file["table"]
        for step in iter(writer.recv, None):
            table.refresh()
            writer.send(len(table) == 300 * (step + 1) and numpy.array_equal(table[-300:], rows(step)))


def hdf5(a, b):
    follower, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=follow_hdf5, args=(b / "data.h5", theirs), daemon=True)
    process.start()
    theirs.close()
    with h5py.File(a / "data.h5", "w", libver="latest") as file:
        table = file.create_dataset("table", (0, 1000), "f8", maxshape=(None, 1000), chunks=(64, 250),
                                    fletcher32=True)
        follower.send("open")
        assert follower.poll(60) and follower.recv() == "locked"
        file.swmr_mode = True
        follower.send("shared")
        for step in range(20):
            table.resize(300 * (step + 1), axis=0)
            table[-300:] = rows(step)
            table.flush()
            follower.send(step)
            assert follower.recv(), step
        follower.send(None)
        process.join()
    with h5py.File(b / "data.h5", "r+") as file:
        file["table"][150:450] = rows(99)
    wanted = numpy.concatenate([rows(step) for step in range(20)])
    wanted[150:450] = rows(99)
    with h5py.File(a / "data.h5") as file:
        assert numpy.array_equal(file["table"], wanted)


if __name__ == "__main__":
    CASES = [save_and_load, safetensors, distributed_checkpoint, data_loader, hdf5]
    {case.__name__: case for case in CASES}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
