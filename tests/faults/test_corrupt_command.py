"""`linalgctl fault corrupt`, and what the server says of it."""

import json
import re

from faults.rig import Rig

MISSES = "linalgd_verification_failures_total"


def test_the_worker_mends_a_single_corruption():
    with Rig("--verify=off") as rig:
        for _ in range(4):
            report = json.loads(rig.ctl("fault", "corrupt", "--once", "--json", check=True).stdout)
            assert (report["attempts"], report["verified"]) == (1, True)
        assert "computed it again" in rig.ctl("fault", "corrupt", "--once", check=True).stdout
        assert rig.metric(MISSES, op="solve") == 5
        assert re.search(r"answers missed their check .* request_id=\w", rig.log())
        assert rig.metric("linalgd_quarantines_total") == 0
        assert rig.metric("linalgd_worker_restarts_total") == 0


def test_a_lasting_one_quarantines_the_only_device_and_the_cpu_answers():
    with Rig() as rig:
        said = rig.ctl("fault", "corrupt", check=True).stdout
        assert "The right answer came from cpu on attempt 2" in said
        assert "quarantine" in said
        assert rig.metric(MISSES, op="solve", cause="device") == 1
        assert rig.metric("linalgd_quarantines_total") == 1
        assert rig.metric("linalgd_cpu_rescues_total", cause="quarantine") == 1
        assert rig.faults() == {"self_test": 1}
        rig.settle()
        assert rig.solve().attempts == 1
