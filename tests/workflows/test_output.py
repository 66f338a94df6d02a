"""Nothing that the program did not write, just as it is, is ever lost to an output."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_pnn.errors import InputError
from napari_pnn.workflows.common.output import output_file, output_folder, written_files


def write(folder, files, study="a", job="spines", state=None):
    with output_folder(folder, job, SimpleNamespace(folder=folder / study), state=state) as output:
        for name, text in files.items():
            (output.draft / name).write_text(text)
    return output


def shown(folder):
    return {f.name: f.read_text() for f in folder.glob("[!.]*") if f.is_file()}


def shelved(folder):
    return sorted(file.read_text() for file in folder.glob("outdated/*/*"))


def test_only_its_own_unchanged_files_are_replaced(tmp_path):
    (tmp_path / "report.html").write_text("the lab's")
    output = write(tmp_path, {"report.html": "1", "a.csv": "1", "b.csv": "1"})
    assert "report.html" in output.remark
    (tmp_path / "a.csv").write_text("1, with notes")
    write(tmp_path, {"report.html": "2", "a.csv": "2", "b.csv": "2"})
    assert shelved(tmp_path) == ["1, with notes", "the lab's"]
    assert set(shown(tmp_path).values()) == {"2"}


def test_another_studys_results_make_way_together(tmp_path):
    write(tmp_path, {"report.html": "A", "only_a.csv": "A"}, study="a")
    write(tmp_path, {"report.html": "B"}, study="b")
    assert (shown(tmp_path), shelved(tmp_path)) == ({"report.html": "B"}, ["A", "A"])


def test_files_stay_while_their_state_holds_and_other_jobs_leave_them(tmp_path):
    write(tmp_path, {"a.csv": "a"}, job="export", state="1")
    write(tmp_path, {"b.csv": "b"}, job="export", state="1")
    write(tmp_path, {"c.csv": "c"})
    assert set(shown(tmp_path)) == {"a.csv", "b.csv", "c.csv"}
    write(tmp_path, {"b.csv": "new"}, job="export", state="2")
    assert (shown(tmp_path), shelved(tmp_path)) == ({"b.csv": "new", "c.csv": "c"}, ["a"])


def test_a_single_file_is_guarded_too(tmp_path):
    (tmp_path / "out.csv").write_text("the lab's")
    for text in "12":
        with output_file(tmp_path / "out.csv") as output:
            output.draft.write_text(text)
    assert (shown(tmp_path), shelved(tmp_path)) == ({"out.csv": "2"}, ["the lab's"])
    assert not written_files(tmp_path)


def test_one_file_that_cannot_be_written_leaves_all_as_they_were(tmp_path):
    write(tmp_path, {"a.csv": "old"})
    (tmp_path / "b.csv").mkdir()
    with pytest.raises(InputError, match=r"b\.csv"):
        write(tmp_path, {"a.csv": "new", "b.csv": "new"})
    assert (shown(tmp_path), shelved(tmp_path)) == ({"a.csv": "old"}, [])


def test_the_first_releases_list_is_read_but_not_followed_out_of_the_folder(tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / ".napari-pnn-export.json").write_text(json.dumps({"a.csv": "x", "../b.csv": "x"}))
    assert written_files(out) == {out / "a.csv"}


_STEP = st.tuples(
    st.sampled_from(["user", "a", "b"]),
    st.sampled_from(["spines", "nets"]),
    st.sets(st.sampled_from("xyz"), min_size=1),
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(_STEP, max_size=6))
def test_no_run_loses_what_another_wrote(tmp_path_factory, steps):
    folder, latest = tmp_path_factory.mktemp("out"), {}
    for number, (who, job, names) in enumerate(steps):
        files = {name: f"{number}{name}" for name in names}
        if who == "user":
            for name, text in files.items():
                latest = {k: v for k, v in latest.items() if v != shown(folder).get(name)}
                (folder / name).write_text(text)
        else:
            write(folder, files, who, job)
        latest |= {(who, job, name): text for name, text in files.items()}
        assert set(latest.values()) <= {*shown(folder).values(), *shelved(folder)}
