"""Members on one host divide its cards."""

import re

import pytest

from cli.command import events, parse_events
from cli.mpi import mpi_events, ranks, run_groups

from .lab import ROUNDS, U250, failure

CARDS = [f"0000:{bus}:00.1={U250}" for bus in ("3b", "5e")]


@pytest.fixture(autouse=True)
def _two_cards(_lab, monkeypatch):
    monkeypatch.setenv("OFFLOAD_SIM_CARDS", " ".join(CARDS))


def seats(found):
    last = [event for event in found if event["event"] == "round"][-1]
    return [(share["rank"], share["device"]["id"]) for share in last["shares"]]


def test_members_take_the_cards_in_turn():
    assert seats(events(*ROUNDS, "--device", "fpga,fpga")) == [(0, "fpga:0"), (0, "fpga:1")]
    found = mpi_events(3, *ROUNDS, "--device", "fpga")
    assert seats(found) == [(0, "fpga:0"), (1, "fpga:1"), (2, "fpga:0")]


def test_ranks_divide_a_list():
    found = mpi_events(2, *ROUNDS, "--device", "fpga:1,fpga:0,cpu")
    assert seats(found) == [(0, "fpga:1"), (0, "cpu"), (1, "fpga:0")]


def test_a_rank_that_is_shown_one_card_uses_it():
    job = ["--json", *ROUNDS, "--device", "fpga:0,fpga:1"]
    done = run_groups(*(ranks(1, *job, before=["env", f"OFFLOAD_SIM_CARDS={c}"]) for c in CARDS))
    assert seats(parse_events(done.stdout)) == [(0, "fpga:0"), (1, "fpga:0")]


def test_an_order_is_enough_for_a_cards_units(monkeypatch):
    """No call ever ends, so each card has only its first order."""
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", "hang")
    monkeypatch.setenv("OFFLOAD_SIM_TRACE", "1")
    larger = ("--set", "rounds.shape=[512, 1024]", "--timeout", 0.5)
    message = failure(*ROUNDS, *larger, device="fpga,fpga")
    assert len(set(re.findall(r"call on (\S+), unit (\d)", message))) == 6
