"""A consortium whose link is a function call, for testing all but the network."""

from contextlib import ExitStack, contextmanager

import pandas as pd

from crossward.consortium import coordinator, rehearsal
from crossward.consortium.site_folder import SiteFolder
from crossward.consortium.station import Station
from crossward.progress import silent
from crossward.site.machine import Machine


class DirectLink:
    def __init__(self, root, machine):
        self.root, self.machine, self.stations, self.received = root, machine, {}, []
        self.after_exchange = lambda count: None
        self.exchanges = 0

    def station(self, site):
        if site not in self.stations:
            self.stations[site] = Station(SiteFolder(self.root / site), self.machine)
        return self.stations[site]

    def exchange(self, messages, timeout):
        replies = {
            site: self.station(site).handle(message)[0] for site, message in messages.items()
        }
        self.received += replies.values()
        self.exchanges += 1
        self.after_exchange(self.exchanges)
        return replies

    def restart_sites(self):
        for station in self.stations.values():
            station.close()
        self.stations.clear()

    def conduct(self):
        return coordinator.conduct(self.root / "coordinator", self, 1, silent)


@contextmanager
def linked(root, cohort=None):
    if cohort is not None:
        rehearsal.share_out(cohort, root)
    with Machine(1, "cpu") as machine, ExitStack() as closing:
        link = DirectLink(root, machine)
        closing.callback(link.restart_sites)
        yield link


def assert_equal_figures(real, simulated, tolerance=1e-4):
    """All but the insider's, which masks hide. Gives the largest difference."""
    largest = 0.0
    for name in (
        "utility",
        "privacy",
        "history",
        "settings",
        "coefficients",
        "calibration",
        "profile",
    ):
        tables = [getattr(results, name) for results in (real, simulated)]
        if name == "privacy":
            tables = [t[t["observer"] != "insider"].reset_index(drop=True) for t in tables]
            # A bound uses the ROC curve's slope, which moves when one score changes its bin.
            bounds = [table[["low", "high"]] for table in tables]
            pd.testing.assert_frame_equal(*bounds, atol=2 * tolerance, rtol=0)
            tables = [table.drop(columns=["low", "high"]) for table in tables]
        pd.testing.assert_frame_equal(*tables, atol=tolerance, rtol=0)
        if len(tables[0]):
            largest = max(
                largest,
                (tables[0].select_dtypes(float) - tables[1].select_dtypes(float)).abs().max().max(),
            )
    return largest
