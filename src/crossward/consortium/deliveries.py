"""What a site gets: each scheme's final model, and on request its most exposed rows."""

import pandas as pd

from crossward.consortium.agreement import Agreement
from crossward.consortium.site_folder import SiteFolder
from crossward.data.cohort import Cohort
from crossward.folder import write_csv
from crossward.models.saved import SavedModel
from crossward.protocol.train import Deliver
from crossward.site.host import Host


class Deliveries:
    def __init__(
        self, folder: SiteFolder, host: Host, cohort: Cohort, agreement: Agreement, site: int
    ):
        self._folder, self._host, self._cohort, self._site = folder, host, cohort, site
        self._plan, self._name = agreement.plan, agreement.roster[site].name
        self._wants_list = folder.settings().list_most_exposed

    def save_model(self, request: Deliver) -> None:
        schema, models, baseline = self._host.own_model(request, self._site)
        baselines = {} if baseline is None else {self._name: baseline}
        target = self._folder.study / "models" / request.name
        SavedModel(request.name, self._plan, schema, models, (), baselines).save(target)
        if self._wants_list and self._plan.audit_runs:
            rows = self._host.most_exposed_rows(self._site)
            places = rows + 1 if self._cohort.places is None else self._cohort.places[rows]
            write_csv(
                pd.DataFrame({"line": sorted(places)}),
                target.parent.parent / f"most-exposed-{request.name}.csv",
            )
