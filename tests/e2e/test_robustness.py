"""On public data, neither one wild event nor the batching of events changes a default model."""

import gzip
import json
import random

import pytest

pytestmark = pytest.mark.unsanitized

EVENTS = 2000
OFFERS = ["--columns=customer,product,bought"]
PRICED = [*OFFERS, "--quantities=price"]
GRADIENT = ["--solver=gradient"]
NEURAL = ["--kind=neural_mf"]
RATE = ["--task=rate"]


class Trial:
    """A model that is fitted on all of a set's training rows but the last events."""

    def __init__(self, server, folder, flags, columns=()):
        self.server, self.columns = server, columns
        if (folder / "train.tsv").exists():
            self.header, rows = "", (folder / "train.tsv").read_text().splitlines(keepends=True)
            self.test = folder / "test.tsv"
            self.columns = ["--columns=1,2,3"]
            random.Random(0).shuffle(rows)
        else:
            with gzip.open(folder / "train.csv.gz", "rt") as file:
                self.header, *rows = file
            self.test = folder / "test.csv.gz"
        self.rows, self.events = rows[-80_000:-EVENTS], rows[-EVENTS:]
        self.flags = [*flags, *self.columns, "--spec=" + str(self.spec_file(flags))]
        self.fit("m", self.rows)
        server.call("SaveCheckpoint", model="m", name="fitted")

    def spec_file(self, flags):
        path = self.server.data.with_name("spec.json")
        als = not {*GRADIENT, *NEURAL, "--kind=fm"} & {*flags}
        path.write_text(json.dumps({"refit_growth": 0} if als else {}))
        return path

    def fit(self, model, rows):
        self.server.output("fit", model, "-", *self.flags, stdin=self.header + "".join(rows))

    def accuracy(self, model="m"):
        result = self.server.json("evaluate", model, self.test, *self.columns)
        return next(result[name] for name in ("ndcg", "log_loss", "rmse") if name in result)

    def after(self, events, batch_size):
        """The accuracy and the live quality of the fitted model, once it has had the events."""
        self.server.call("RestoreCheckpoint", model="m", name="fitted")
        path = self.server.data.with_name("events.txt")
        path.write_text(self.header + "".join(events))
        self.server.output("train", "m", path, f"--batch-size={batch_size}", *self.columns)
        return self.accuracy(), self.server.model("m")["quality"]["value"]


def with_last_field(row, value):
    separator = "\t" if "\t" in row else ","
    return f"{row.rsplit(separator, 1)[0]}{separator}{value}\n"


@pytest.mark.flags("--durability=none")
@pytest.mark.parametrize(
    ("name", "flags", "columns"),
    [
        ("movielens-small", [], []),
        ("movielens-small", RATE, []),
        ("movielens-small", GRADIENT, []),
        ("movielens-small", GRADIENT + RATE, []),
        ("movielens-small", NEURAL + RATE, []),
        ("movielens-small", ["--kind=fm"], []),
        ("retail-offers", ["--kind=fm"], PRICED),
    ],
    ids=lambda value: value if isinstance(value, str) else "".join(value),
)
def test_batching_and_a_wild_event_change_accuracy_by_under_2_percent(
    server, data, name, flags, columns
):
    trial = Trial(server, data / name, flags, columns)
    fitted = trial.accuracy()
    singly, live = trial.after(trial.events, 1)
    assert singly == pytest.approx(fitted, rel=0.05)
    for batch_size in (256, EVENTS):
        assert trial.after(trial.events, batch_size) == pytest.approx((singly, live), rel=0.02)

    # The last field is a rating, a strength or a price.
    wild = with_last_field(trial.events[0], 1e9)
    assert trial.after([wild], 1)[0] == pytest.approx(fitted, rel=0.02)


@pytest.mark.flags("--durability=none")
@pytest.mark.parametrize("flags", [[], GRADIENT], ids=["als", "gradient"])
def test_a_feed_of_new_items_is_judged_alike_in_any_batches(server, data, flags):
    trial = Trial(server, data / "deskdrop", flags, ["--columns=user,item"])
    singly = trial.after(trial.events, 1)
    assert trial.after(trial.events, 256) == pytest.approx(singly, rel=0.02)


def test_a_wild_rating_in_the_file_costs_under_2_percent(server, data):
    trial = Trial(server, data / "movielens-small", RATE)
    trial.fit("wild", [with_last_field(trial.rows[0], 1e6), *trial.rows[1:]])
    assert trial.accuracy("wild") == pytest.approx(trial.accuracy(), rel=0.02)


@pytest.mark.flags("--durability=none")
@pytest.mark.parametrize("solver", ["SOLVER_ALS", "SOLVER_GRADIENT"])
@pytest.mark.parametrize("task", ["rank", "rate"])
def test_imported_rows_outlast_an_event_for_each_user(server, data, tmp_path, task, solver):
    trial = Trial(server, data / "movielens-small", [f"--task={task}"])
    server.output("export", "m", tmp_path / "rows.safetensors")
    spec = json.dumps({"kind": "KIND_MF", "solver": solver, "task": f"TASK_{task.upper()}"})
    server.output("import", "copy", tmp_path / "rows.safetensors", "--spec=-", stdin=spec)
    imported = trial.accuracy("copy")
    events = {row.split()[0]: row for row in trial.events}
    server.output("train", "copy", "-", "--batch-size=1", stdin="".join(events.values()))
    assert trial.accuracy("copy") == pytest.approx(imported, rel=0.02)
