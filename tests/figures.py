"""Helpers to make figures and read what is drawn in them."""

from pathlib import Path

import numpy as np

from revpy.session import Session

FOUR = "((A:1,B:1):2,(C:2,D:2):1);"  # D=1 C=2 B=3 A=4 (A,B)=5 (C,D)=6 root=7


def call(name, *given, **labelled):
    return Session(1).function(name)(*given, **labelled)


def tree_from(text=FOUR):
    return call("readTrees", text=text)[0]


def write_log(path, columns):
    """An array with several dimensions is a vector or a matrix, with its samples along the first."""
    flat = {"Iteration": np.arange(len(next(iter(columns.values()))))}
    for name, samples in columns.items():
        samples = np.asarray(samples)
        for index in np.ndindex(samples.shape[1:]):
            flat[name + "".join(f"[{i + 1}]" for i in index)] = samples[:, *index]
    np.savetxt(path, np.column_stack(list(flat.values())), "%.12g", "\t", header="\t".join(flat), comments="")
    return str(path)


def write(path, text):
    Path(path).write_text(text, encoding="utf-8")
    return path


def drawn(owner, gid):
    return owner.findobj(lambda artist: artist.get_gid() == gid)


def one(owner, gid):
    (artist,) = drawn(owner, gid)
    return artist


def legend_colours(figure):
    legend = figure.legends[0]
    return {text.get_text(): key.get_facecolor() for text, key in zip(legend.get_texts(), legend.legend_handles)}
