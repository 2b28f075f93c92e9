"""The arms that a report compares with a reference: their table, and its methods paragraph."""

from collections.abc import Sequence
from math import inf

import pandas as pd

from pbcl.data.named import needs_download
from pbcl.errors import InputError
from pbcl.metrics import METRICS
from pbcl.study import captions
from pbcl.study.arms import BASELINE, PAPER_PAIR, SCALED
from pbcl.study.paper import paper_changes, usual_split
from pbcl.study.run import Run
from pbcl.study.tables import IN_DOMAIN, comparison_cells, keyed
from pbcl.support.wording import SHARES, level, name_of

# The paper's tables are about SNLI, for which the bundled sample may stand in.
PAPERS_DATA = {f"{data}-{split}" for data in ("snli", "sample") for split in IN_DOMAIN}
FIRST_STAGE = "that model after three epochs of cross-entropy on shuffled rows"


class Subject:
    """The arms asked for, which must be comparable, or by default all those that are."""

    def __init__(
        self, run: Run, arm: str | Sequence[str] | None, against: str | None, split: str | None
    ) -> None:
        if not run.arms:
            raise InputError(f"{run.path} has no predictions yet. Run the same command again.")
        asked = list(dict.fromkeys([arm] if isinstance(arm, str) else arm or ()))
        rivals = [one for one in ("control", BASELINE, *run.arms) if one in run.arms]
        against = against or next((one for one in rivals if [one] != asked), rivals[0])
        arms = [one for one in asked or run.arms if one != against]
        split = split or usual_split(run, [against, *arms])
        self.run, self.against, self.split = run, against, split
        self.seeds = {against: run.seeds_of(against, split)}
        self.left_out = [one for one in arms if not (asked or self._is_comparable(one))]
        pieces = []
        for one in (one for one in arms if one not in self.left_out):
            compared = run.compare(against, one, split)
            self.seeds[one] = compared.attrs["seeds"]
            rows = compared.reset_index().assign(differs_in=compared.attrs["differs_in"])
            pieces.append(keyed(rows, arm=one, against=against, split=split))
        self.changes = pd.concat(pieces) if pieces else pd.DataFrame(columns=["arm", "high"])
        self.changes["seeds"] = [len(self.seeds[one]) for one in self.changes["arm"]]
        parts = [captions.TablePart((one,), split, seeds) for one, seeds in self.seeds.items()]
        self.changes.attrs = {"source": captions.of_table(run.manifest, parts)}

        self.main_arm = "contrastive" if "contrastive" in self.seeds else list(self.seeds)[-1]
        is_pair = (against, self.main_arm) == PAPER_PAIR and len(asked) <= 1
        is_on_snli = split in IN_DOMAIN and run.manifest["data"][split]["source"] in PAPERS_DATA
        self.is_the_papers = is_pair and is_on_snli

    def _is_comparable(self, arm: str) -> bool:
        if lacks_rows(self.run, self.split):  # then only its stored comparisons are to be had
            stored = self.run.table("differences", self.split, arm)
            return self.against in set(stored.get("against", ()))
        return not paper_changes(self.run, self.split, self.against, arm).empty

    def table(self) -> pd.DataFrame:
        """Each arm's mean and spread over seeds, and its change with the interval, by metric."""
        scores = self.run.table("metrics", self.split, list(self.seeds)).set_index(["arm", "seed"])
        changes = {(row["metric"], row["arm"]): row for row in self.changes.to_dict("records")}
        rows = []
        for metric in METRICS:
            for arm, seeds in self.seeds.items():
                values, share = scores.loc[arm].loc[seeds, metric], metric in SHARES
                spread = f" ± {level(values.std(), share)}" if len(seeds) > 1 else ""
                label, change = name_of(metric), ["", ""]
                if arm != self.against:
                    label, change = "", comparison_cells(changes[metric, arm], share)[2:]
                rows.append([label, arm, len(seeds), level(values.mean(), share) + spread, *change])
        columns = ["Metric", "Arm", "Seeds", "Mean ± SD", "Change", "95% interval"]
        table = pd.DataFrame(rows, columns=columns).set_index("Metric").rename_axis(None)
        covers = captions.interval(max(self.changes["seeds"], default=1))
        notes = f" {captions.NO_BOUNDS}" if inf in set(self.changes["high"]) else ""
        notes += f" The run cannot compare {', '.join(self.left_out)}." if self.left_out else ""
        table.attrs = {
            "title": f"Each arm, and its change against {self.against}, on {self.split}",
            "source": f"Model: {self.changes.attrs['source']}. {covers}. The intervals are not "
            "corrected for the number of arms. SD is the standard deviation over seeds, and "
            f"accuracy changes in points.{notes}",
        }
        return table

    def methods(self) -> str:
        """One paragraph with the facts that a methods section needs."""
        manifest, settings = self.run.manifest, self.run.manifest["settings"]
        reference, *arms = self.seeds
        used = {arm.removesuffix(SCALED) for arm in self.seeds}
        stages = [stage for stage in manifest["stages"].values() if stage["arm"] in used]
        machines = {"{device} ({system}, {precision})".format(**one["hardware"]) for one in stages}
        versions = {" ".join(library) for one in stages for library in one["versions"].items()}
        baseline = "that model as it came" if settings["fine_tuned"] else FIRST_STAGE
        on_hub = "" if settings["model_fingerprint"] else settings["model"]
        owner = "".join(on_hub.rpartition("/")[:2])  # captions leave it out
        sentences = [
            f"The model is {owner}{self.changes.attrs['source']}",
            "Training uses AdamW without weight decay, a peak learning rate of {learning_rate:g} "
            "with {warmup:.0%} linear warm-up and linear decay, batches of {batch_size} rows, and "
            "at most {max_length} tokens a row".format(**settings),
            *([f"The baseline is {baseline}"] if BASELINE in manifest["arms"] else []),
            f"The reference is {captions.in_full(manifest, reference)}",
            *(
                f"It is compared with {captions.in_full(manifest, arm)}"
                if reference.removesuffix(SCALED) == BASELINE
                else f"For {arm}, what differs is {captions.differences(manifest, reference, arm)}"
                for arm in arms
            ),
            "ECE and MCE use 10 bins of equal width. A change is the mean of the seeds' paired "
            "differences. Its 95% interval comes from 1,000 bootstrap resamples of whole premises, "
            "joined with Student's t over the seeds where there are several",
            f"It ran on {' and '.join(sorted(machines))}, with {', '.join(sorted(versions))}",
        ]
        return ". ".join(sentences) + "."


def lacks_rows(run: Run, split: str) -> bool:
    """Whether it is an export whose data would have to be downloaded, which a report avoids."""
    return "exported" in run.manifest and needs_download(run.manifest["data"][split]["source"])
