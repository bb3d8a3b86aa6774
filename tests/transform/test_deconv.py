import csv

import pytest
from support import SHARED, needs_shared

from imgconv import ImgconvError, deconv_output_length


@needs_shared
def test_every_reference_row_in_both_conventions():
    rows = list(csv.DictReader((SHARED / "reference/deconv.csv").read_text().splitlines()))
    assert len(rows) == 600
    for row in rows:
        terms = {key: int(row[key]) for key in ("length", "kernel", "stride", "dilation", "output_padding") if row[key]}
        padding = row["padding"] if row["convention"] == "keras" else int(row["padding"])
        assert deconv_output_length(**terms, padding=padding) == int(row["result"]), row


def test_a_word_follows_keras_and_a_number_pytorch(cli):
    assert cli("deconv-len 4 --kernel 1 --stride 2 --padding VALID").out == "8\n"
    assert cli("deconv-len 4 --kernel 1 --stride 2 --padding 0").out == "7\n"


def test_one_number_serves_every_axis(cli):
    assert cli("deconv-len 4,5 --kernel 3 --stride 2,3 --padding 1 --output-padding 1").out == "8,14\n"
    assert deconv_output_length((4, 5), 3, dilation=2) == (8, 9)


def test_json_gives_the_terms(cli):
    terms = cli("deconv-len 4 --kernel 3 --dilation 2 --json").json
    assert (terms["result"], terms["effective_kernel"], terms["convention"]) == (8, 5, "keras")


def test_every_setting_for_a_target_gives_it(cli):
    settings = cli("deconv-len 14 --kernel 3 --target 28").out.splitlines()
    assert "--kernel 3 --stride 2 --padding 1 --output-padding 1" in settings
    assert "--kernel 3 --stride 2 --padding same" in settings
    assert {cli(f"deconv-len 14 {flags}").out for flags in settings} == {"28\n"}


@pytest.mark.parametrize(
    "terms", [{"stride": 0}, {"padding": "causal"}, {"stride": (1, 2, 3)}, {"padding": 9}, {"output_padding": 1}]
)
def test_impossible_terms_are_errors(terms):
    with pytest.raises(ImgconvError):
        deconv_output_length((4, 4), 3, **terms)
