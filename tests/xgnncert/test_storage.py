import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import certexplain as cx
from certexplain import files
from tests.zoo import built_in_voter, endpoint_scorer, random_graphs, summary, user_model

FORMAT_1 = Path(__file__).with_name("format-1.safetensors")


@pytest.fixture(scope="module")
def voter():
    return built_in_voter("gin", hash="sha256", seed=3, gamma=0.4)


def test_another_process_gives_identical_certificates(voter, tmp_path):
    voter.save(tmp_path / "new folder" / "voter")
    script = (
        "import sys, json, certexplain as cx; from tests.zoo import *;"
        "print(json.dumps(summary(cx.XGNNCert.load(sys.argv[1]).certify(random_graphs(20), 3))))"
    )
    command = [
        sys.executable,
        "-W",
        "error::UserWarning",
        "-c",
        script,
        tmp_path / "new folder/voter",
    ]
    output = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True)
    assert output.stdout.decode().strip() == json.dumps(
        summary(voter.certify(random_graphs(20), 3))
    )


def test_a_file_of_format_1_still_opens():
    certificates = cx.XGNNCert.load(FORMAT_1).certify(random_graphs(5), 3)
    assert json.dumps(summary(certificates)) == FORMAT_1.with_suffix(".json").read_text().strip()


@pytest.mark.parametrize("name", cx.EXPLAINERS)
@pytest.mark.filterwarnings("ignore:The surrogate")
def test_every_named_explainer_is_saved_whole(name, tmp_path):
    voter, graphs = built_in_voter(explainer=name), random_graphs(4)
    voter.save(tmp_path / "voter")
    loaded = cx.XGNNCert.load(tmp_path / "voter")
    assert summary(loaded.certify(graphs, 3)) == summary(voter.certify(graphs, 3))


def test_the_saved_padding_is_used_rather_than_drawn_again(tmp_path):
    voter = built_in_voter()
    voter.partition.padding = cx.Partition(12, seed=99).padding
    voter.save(tmp_path / "voter")
    assert cx.XGNNCert.load(tmp_path / "voter").partition.padding.equal(voter.partition.padding)


def test_a_voter_saved_on_one_device_opens_on_the_cpu(device, tmp_path):
    voter, graphs = built_in_voter(device=device), random_graphs(20)
    voter.save(tmp_path / "voter")
    loaded = cx.XGNNCert.load(tmp_path / "voter")
    assert summary(loaded.certify(graphs, 3)) == summary(voter.certify(graphs, 3))


def test_own_parts_are_passed_back_in(tmp_path):
    voter, graphs, path = built_in_voter(user_model("gine")), random_graphs(9), tmp_path / "voter"
    voter.save(path)
    with pytest.raises(ValueError, match=r"your own \(Gine\).*model=\.\.\."):
        cx.XGNNCert.load(path)
    wrong = user_model("gcn")
    with pytest.raises(ValueError, match="does not fit the saved weights"):
        cx.XGNNCert.load(path, wrong)
    assert wrong.head.weight.equal(user_model("gcn").head.weight)
    loaded = cx.XGNNCert.load(path, user_model("gine"))
    assert summary(loaded.certify(graphs, 3)) == summary(voter.certify(graphs, 3))

    cx.XGNNCert(built_in_voter().model, endpoint_scorer).save(path)
    with pytest.raises(ValueError, match=r"your own \(endpoint_scorer\)"):
        cx.XGNNCert.load(path)
    assert cx.XGNNCert.load(path, explainer=endpoint_scorer).explainer is endpoint_scorer


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:-900] + bytes([data[-900] ^ 1]) + data[-899:], "checksum"),
        (lambda data: data.replace(b"0.4", b"0.9"), "checksum"),
        (lambda data: b"", "damaged"),
        (lambda data: data.replace(b'format":"1"', b'format":"2"'), "format 2.*Upgrade"),
    ],
)
def test_damaged_and_newer_files_are_named(voter, tmp_path, damage, cause):
    voter.save(path := tmp_path / "voter")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        cx.XGNNCert.load(path)


def test_a_pickle_is_not_opened(voter, tmp_path):
    torch.save(voter.model.state_dict(), tmp_path / "voter")
    with pytest.raises(ValueError, match="not a saved voter"):
        cx.XGNNCert.load(tmp_path / "voter")


def test_a_failed_write_keeps_the_old_file(voter, tmp_path, monkeypatch):
    voter.save(path := tmp_path / "voter")
    before = path.read_bytes()

    def half_written(self, data):
        self.write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(files.Path, "write_bytes", half_written)
    with pytest.raises(OSError, match="disk full"):
        voter.save(path)
    assert [*tmp_path.iterdir()] == [path]
    assert path.read_bytes() == before
