"""Fits a problem, and explains what is wrong with the fit. It calls the method, which knows nothing of causes."""

from pace.dynamics import Cause
from pace.errors import Notice
from pace.fit.diagnose.diagnosis import Diagnosis
from pace.fit.diagnose.hypothesis import Statement
from pace.fit.diagnose.lead import with_commands_earlier
from pace.fit.estimate import Estimate
from pace.fit.fitter import Fitted, Fitter
from pace.fit.method import identify
from pace.fit.notices import fit_notices
from pace.fit.search import Search
from pace.fit.seed import first_guess
from pace.problem.match import Problem


def fit_and_explain(problem: Problem, statement: Statement, fitter: Fitter) -> tuple[Fitted, list[Notice], list[Cause]]:
    diagnosis = Diagnosis(problem, statement, fitter)
    search, first_fit = _first_fit(diagnosis, fitter)
    if moved := with_commands_earlier(first_fit, diagnosis, fitter):
        diagnosis = Diagnosis(moved, statement, fitter)
        search, first_fit = _first_fit(diagnosis, fitter)
    # No further term helps a problem that is stated wrongly, and the search for one takes longest there.
    is_doubtful = fitter.options.chooses_terms and not first_fit.explains_all
    if not (fitted := diagnosis.plain_fit_if_settled() if is_doubtful else None):
        estimate = identify(search, first_fit)
        search.on_stage("validating")
        fitted = fitter.replayed(search.objective, estimate)
    notices = fit_notices(fitted, finished=True, terms_were_chosen=fitter.options.chooses_terms)
    return fitted, notices, diagnosis.causes(fitted, notices, fitter.options.chooses_terms)


def _first_fit(diagnosis: Diagnosis, fitter: Fitter) -> tuple[Search, Estimate]:
    search = fitter.search(diagnosis.problem)
    return search, search.descend(first_guess(search))
