"""The commands and the API share their options."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import run, write

import auditor
from auditor.arguments import options_from


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda audit: audit.load("corpus", negativ="P0"), "Did you mean 'negative'"),
        (lambda audit: audit.disagreements(epoch=1), "Did you mean 'epochs'"),
        (lambda audit: audit.disagreements(epochs=0), "epochs is at least 1"),
        (lambda audit: audit.disagreements(epochs="many"), "epochs cannot be 'many'"),
        (lambda audit: audit.train("corpus", "model", folds=2), "no option 'folds'"),
        (lambda audit: auditor.check("corpus", column={}), "Did you mean 'columns'"),
        (lambda audit: auditor.apply_patch("corpus", "a", "b", patches=["c"]), "no option 'patches'"),
    ],
)
def test_a_mistaken_option_is_named(audit, call, message):
    with pytest.raises(auditor.AuditorError, match=message):
        call(audit)


def test_options_take_the_values_that_programs_have():
    given = {"data": Path("here"), "negative": 0, "patches": Path("a"), "seed": np.int64(0), "epochs": None}
    assert options_from(given, auditor.DataOptions, auditor.TrainingOptions) == [
        {"data": "here", "negative": "0", "patches": ("a",)},
        {"seed": 0},
    ]


def test_the_next_command_repeats_the_reading_options():
    write("pairs.csv", "words,head,tail,label\nUlm is in Germany,Ulm,Germany,P17\n")
    typed = ["--format", "table", "--column", "text=words"]
    assert f"disagreements pairs.csv {' '.join(typed)}`" in run("check", "pairs.csv", *typed).err


def test_help_needs_no_pandas():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "auditor", "--help"], capture_output=True)
    assert b"disagreements" in done.stdout and b"typer" in done.stderr and b"pandas" not in done.stderr
