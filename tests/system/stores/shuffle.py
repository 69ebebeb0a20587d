"""Does the same random things to two trees, and fails when they differ.

    shuffle.py MODEL TREE SECONDS SEED

Each has the directories data, which in TREE is a link, and outside. Only MODEL is ever listed, so that TREE's
directories can be moved before they have been imported.
"""
import os
import random
import shutil
import sys
import time

model, tree, seconds, seed = sys.argv[1:]
dice = random.Random(seed)


def contents(path):
    with open(path, 'rb') as file:
        return file.read()


def write(path, mode, data):
    with open(path, mode) as file:
        file.write(data)


def swap(one, other):
    os.rename(one, one + '~')
    os.rename(other, one)
    os.rename(one + '~', other)


def replace_dir(old, new):
    os.rename(old, new)
    os.mkdir(old)


def choose():
    dirs, files = [], []
    for top, _, names in os.walk(model):
        dirs.append(os.path.relpath(top, model))
        files += [os.path.join(dirs[-1], name) for name in names]
    dirs = sorted(set(dirs) - {'.'})
    inner = [path for path in dirs if '/' in path]
    files.sort()
    fresh = os.path.join(dice.choice([path for path in dirs if path.count('/') < 4]), dice.choice('abcdef'))
    data = dice.randbytes(dice.choice([1, 100, 70000]))
    if not files or not inner:
        return 'mkdir', os.mkdir, fresh + 'd'
    file, other, inside = dice.choice(files), dice.choice(files), dice.choice(inner)
    return dice.choice([
        ('read', contents, file), ('read', contents, file),
        ('make', lambda path: write(path, 'wb', data), fresh), ('make', lambda path: write(path, 'wb', data), fresh),
        ('append', lambda path: write(path, 'ab', data), file),
        ('truncate', lambda path: os.truncate(path, len(data)), file),
        ('chmod', lambda path: os.chmod(path, 0o600 + len(data) % 64), file),
        ('rename', os.rename, file, fresh), ('rename', os.rename, file, other), ('swap', swap, file, other),
        ('link', os.link, file, fresh), ('unlink', os.unlink, file),
        ('mkdir', os.mkdir, fresh + 'd'), ('move', os.rename, inside, fresh + 'd'),
        ('replace', replace_dir, inside, fresh + 'd'),
        ('remove', shutil.rmtree, inside) if len(files) > 60 else ('read', contents, file)])


def attempt(top, action, paths):
    try:
        return action(*(os.path.join(top, path) for path in paths))
    except OSError as error:
        return os.strerror(error.errno)


end = time.monotonic() + int(seconds)
while time.monotonic() < end:
    name, action, *paths = choose()
    if name == 'swap' and paths[0] == paths[1]:
        continue
    wanted, got = attempt(model, action, paths), attempt(tree, action, paths)
    print(time.strftime('%T'), name, *paths, flush=True)
    if got != wanted:
        sys.exit(f'{name} {paths} gave {got!r:.60}, and should have given {wanted!r:.60}')
    time.sleep(dice.choice([0, 0, 0.01, 0.05]))
