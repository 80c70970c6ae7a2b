import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from bank_tools import contents
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.bank import run_files, writing
from abm_sandwich.bank.importing import ImportedRunsWarning
from abm_sandwich.cli.main import main

DAYS = 6
PRIORS = {"size": {"uniform": [10, 90]}, "fatality": {"loguniform": [0.01, 0.5]}, "agents": 500}
MODEL = sw.Model(days=DAYS, observe=["cases", "deaths"], priors=PRIORS)
TOML = f"""days = {DAYS}
observe = ["cases", "deaths"]
[priors]
size = {{ uniform = [10, 90] }}
fatality = {{ loguniform = [0.01, 0.5] }}
agents = 500
"""


def tables(size=40, seed=1):
    """Runs whose counts tell their parameters and their day."""
    rng = np.random.default_rng(seed)
    parameters = pd.DataFrame(
        {
            "run": np.arange(size) + 99_990,
            "size": rng.uniform(10, 90, size).round(4),
            "fatality": np.exp(rng.uniform(np.log(0.01), np.log(0.5), size)).round(4),
        }
    )
    runs = parameters.merge(pd.DataFrame({"day": range(1, DAYS + 1)}), how="cross")
    runs["cases"] = (runs["size"] * runs["day"]).astype(int)
    runs["deaths"] = (runs["fatality"] * 1000).astype(int) + runs["day"]
    return runs[["run", "day", "cases", "deaths"]], parameters


@pytest.fixture(autouse=True, scope="module")
def small_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "SHARD_BYTES", 4_000)
        patch.setattr(run_files, "_CHUNK_ROWS", 100)
        yield


@pytest.fixture(scope="module")
def clean(small_pieces):
    return sw.import_bank(*tables(), MODEL)


def test_each_run_meets_its_own_parameters(clean):
    block, days = clean.read(), np.arange(1, DAYS + 1)
    size, fatality = (block.values[name][:, None] for name in ("size", "fatality"))
    assert sorted(block.values["size"]) == sorted(tables()[1]["size"])
    np.testing.assert_array_equal(block.curves[:, 0], (size * days).astype(int))
    np.testing.assert_array_equal(block.curves[:, 1], (fatality * 1000).astype(int) + days)
    assert (clean.engine, set(block.values["agents"])) == ("imported", {500})


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32 - 1), files=st.integers(1, 4))
def test_neither_the_order_of_rows_nor_their_files_matter(seed, files, clean, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    runs, parameters = (table.sample(frac=1, random_state=seed) for table in tables())
    for number in range(files):
        part = runs[number::files]
        if number % 2:
            part.to_parquet(folder / f"{number}.parquet")
        else:
            part.to_csv(folder / f"{number}.csv", index=False)
    parameters.to_csv(folder / "parameters.csv")
    assert sw.import_bank(folder, folder / "parameters.csv", MODEL).fingerprint == clean.fingerprint


def plain(table, **options):
    return table.to_csv(index=False, **options)


SAVED = {
    "semicolons": lambda t: plain(t, sep=";", decimal=",").encode(),
    "tabs in UTF-16": lambda t: plain(t, sep="\t").encode("utf-16"),
    "Windows": lambda t: plain(t, lineterminator="\r\n").encode("utf-8-sig"),
    "a title and empty rows": lambda t: f"Modèle, run 2\n\n{plain(t)},,,\n\n".encode("cp1252"),
    "capitals": lambda t: plain(t.rename(columns=lambda name: f" {name.upper()}")).encode(),
    "R's write.csv": lambda t: t.to_csv(quoting=2).replace(",100000,", ",1e+05,").encode(),
    "R's write.table": lambda t: t.to_csv(sep=" ", index_label=False).encode(),
    "epiworldR": lambda t: plain(t.rename(columns={"run": "sim_num", "day": "date"})).encode(),
    "floats": lambda t: plain(t.astype(float)).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_are_read_as_they_are_saved(save, clean, tmp_path):
    runs, parameters = tables()
    (tmp_path / "runs.csv.gz").write_bytes(gzip.compress(save(runs)))
    (tmp_path / "parameters.csv").write_bytes(save(parameters))
    bank = sw.import_bank(tmp_path / "runs.csv.gz", tmp_path / "parameters.csv", MODEL)
    assert bank.fingerprint == clean.fingerprint


def test_a_point_that_may_mark_thousands_is_refused(tmp_path):
    (tmp_path / "runs.csv").write_text("run;day;cases;deaths\n99990;1;1.368;2\n")
    with pytest.raises(sw.InputError, match=r"1\.368 may mark decimals or thousands"):
        sw.import_bank(tmp_path / "runs.csv", tables()[1], MODEL)


def test_runs_may_have_names_and_further_days(clean):
    runs, parameters = tables()
    runs = pd.concat([runs, runs[::DAYS].assign(day=0), runs[::DAYS].assign(day=DAYS + 1)])
    named = (t.assign(run=t["run"].map("job-{:07d}".format)) for t in (runs, parameters))
    assert sw.import_bank(*named, MODEL).fingerprint == clean.fingerprint


def test_a_table_sorted_by_a_parameter_is_shuffled():
    runs, parameters = tables(300)
    ranks = parameters.set_index("run")["size"].rank(method="first")
    bank = sw.import_bank(*(t.assign(run=t["run"].map(ranks)) for t in (runs, parameters)), MODEL)
    assert abs(np.corrcoef(bank.read().values["size"], np.arange(300))[0, 1]) < 0.2


def at(table, row, **values):
    table = table.astype(dict.fromkeys(values, object))
    table.loc[row, list(values)] = list(values.values())
    return table


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r, p: (r, p.drop(2)), r"No parameters: run 99992\."),
        (lambda r, p: (r.drop(8), p), r"Gaps in days 1 to 6: run 99991 \(day 3\)\."),
        (lambda r, p: (at(r, 8, deaths=None), p), r"Gaps .*: run 99991 \(day 3\)\."),
        (lambda r, p: (pd.concat([r, r[7:8]]), p), r"Repeated days: run 99991 \(day 2\)\."),
        (lambda r, p: (r.assign(day=r["day"] - 1), p), r"add 1 to the days.*and more\."),
        (lambda r, p: (at(r, 0, day=1.5), p), r"not a whole number: run 99990\."),
        (lambda r, p: (at(r, 0, cases=-1), p), r"Negative or endless cases: run 99990\.$"),
        (lambda r, p: (at(r, 0, cases="many"), p), r"runs.csv cannot be read.*'many'"),
        (lambda r, p: (r, at(p, 1, size=None)), r"No value of size: run 99991\."),
        (lambda r, p: (r, pd.concat([p, p[:1]])), r"Several rows of parameters: run 99990\."),
        (lambda r, p: (r, p.drop(columns="size")), r"no column size, only run, fatality"),
        (lambda r, p: (r.drop(columns="run"), p), r"no column named run"),
        (lambda r, p: (r[:0], p), r"no row"),
        (lambda r, p: (r, p[:0]), r"no rows"),
    ],
)
def test_faulty_runs_are_named_and_nothing_is_written(spoil, message, tmp_path):
    files = [tmp_path / "runs.csv", tmp_path / "parameters.csv"]
    for table, file in zip(spoil(*tables()), files, strict=True):
        table.to_csv(file, index=False)
    with pytest.raises(sw.InputError, match=message):
        sw.import_bank(*files, MODEL, tmp_path / "bank")
    assert set(tmp_path.iterdir()) == set(files)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.assign(size=p["size"] / 2 + 5), "^size was not drawn from its prior"),
        (lambda p: p.assign(fatality=np.random.default_rng(2).uniform(0.01, 0.5, len(p))), "^fat"),
        (lambda p: p.assign(size=np.resize([10, 50, 90], len(p))), "^size was not drawn"),
        (lambda p: p.transform(np.sort), "not drawn independently"),
        (lambda p: at(p, 3, size=95.0), r"size lies outside its prior, 10 to 90: run 99993\."),
        (lambda p: p.assign(agents=600), "agents lies outside its prior, 500:"),
        (lambda p: pd.concat([p, p[:1].assign(run=7)]), r"without a run .*: run 7\."),
    ],
)
def test_parameters_that_are_not_from_the_priors_get_a_warning(change, message):
    runs, parameters = tables(300)
    with pytest.warns(ImportedRunsWarning, match=message):
        assert len(sw.import_bank(runs, change(parameters), MODEL)) == 300


@pytest.mark.parametrize("seed", range(5))
def test_draws_from_the_priors_get_none_even_if_each_is_run_ten_times(seed):
    runs, parameters = tables(300, seed)
    repeated = parameters.loc[parameters.index // 10].assign(run=parameters["run"].to_numpy())
    with warnings.catch_warnings(action="error"):
        assert len(sw.import_bank(runs, parameters, MODEL)) == 300
        assert len(sw.import_bank(runs, repeated, MODEL)) == 300


def test_reporting_is_laid_over_imported_runs():
    priors = PRIORS | {"reported_share": 0.25, "noise": 0.01}
    model = sw.Model(days=DAYS, observe=["cases"], priors=priors, surveillance=True)
    runs, parameters = tables(200)
    reports = sw.import_bank(runs, parameters, model).read().curves
    assert reports.sum() / runs["cases"].sum() == pytest.approx(0.25, rel=0.03)


def test_a_bank_is_mended_by_the_same_runs_and_never_overwritten(tmp_path):
    sw.import_bank(*tables(), MODEL, tmp_path)
    before = contents(tmp_path)
    (tmp_path / "shard-000001.npy").unlink()
    sw.import_bank(*tables(), MODEL, tmp_path)
    with pytest.raises(sw.InputError, match="another bank"):
        sw.import_bank(*tables(seed=2), MODEL, tmp_path)
    with pytest.raises(sw.InputError, match="imported runs"):
        sw.simulate_bank(MODEL, 100, out=tmp_path)
    assert contents(tmp_path) == before


def test_runs_of_our_own_abm_make_a_bank_that_can_forecast(tmp_path):
    model = sw.Model.preset("sirconn")
    block = sw.simulate_bank(model, 30, seed=1).read()
    parameters = pd.DataFrame({name: block.values[name] for name in model.free}).rename_axis("run")
    days = pd.DataFrame(block.curves[:, 0], columns=range(1, model.days + 1))
    runs = days.stack().rename_axis(["run", "day"]).to_frame("cases")
    bank = sw.import_bank(runs, parameters, "sirconn")
    assert bank.trusted_model.is_runnable
    theirs, ours = bank.read(), np.argsort(block.values["R0"])
    np.testing.assert_array_equal(theirs.curves[theirs.values["R0"].argsort()], block.curves[ours])


def test_a_model_without_dynamics_says_what_to_do():
    with pytest.raises(sw.InputError, match=r"no dynamics.*import.*--draws-out"):
        sw.simulate_bank(MODEL, 10)


def test_the_command_imports_and_warns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs, parameters = tables()
    runs.to_csv("runs.csv")
    parameters.assign(agents=1).to_csv("parameters.csv")
    (tmp_path / "mine.toml").write_text(TOML)
    arguments = "import runs.csv --parameters parameters.csv --model mine.toml --out bank"
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, result.stdout) == (0, "bank: 40 imported runs of mine\n")
    assert result.stderr.startswith("Warning: agents lies outside")
    assert sw.Bank.open("bank").model == sw.Model.load("mine.toml")
