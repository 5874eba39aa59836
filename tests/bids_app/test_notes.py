import logging

from bids_app.notes import taking_notes
from compscore_core import spreading


def test_warnings_of_inner_threads_are_kept(monkeypatch):
    monkeypatch.setattr(spreading, "threadpool_info", lambda: [{"num_threads": 2}])
    with taking_notes() as notes:
        list(spreading.in_threads(logging.getLogger("compscore").warning, ["a", "b"], ""))
    assert sorted(notes) == ["a", "b"]
