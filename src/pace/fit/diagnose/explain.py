"""Fits a problem, and explains what is wrong with the fit. It calls the method, which knows nothing of causes."""

from pace.dynamics import Cause
from pace.errors import Notice
from pace.fit.diagnose.diagnosis import Diagnosis
from pace.fit.diagnose.hypothesis import Statement
from pace.fit.diagnose.lead import with_commands_earlier
from pace.fit.fitter import Fitted, Fitter
from pace.fit.method import identify
from pace.fit.notices import fit_notices
from pace.fit.seed import first_guess
from pace.problem.match import Problem


def fit_and_explain(problem: Problem, statement: Statement, fitter: Fitter) -> tuple[Fitted, list[Notice], list[Cause]]:
    diagnosis = Diagnosis(problem, statement, fitter)
    fitted = _fit_unless_mistaken(diagnosis, fitter)
    if moved := with_commands_earlier(fitted, diagnosis, fitter):
        diagnosis = Diagnosis(moved, statement, fitter)
        fitted = _fit_unless_mistaken(diagnosis, fitter)
    notices = fit_notices(fitted, finished=True)
    return fitted, notices, diagnosis.causes(fitted, notices, fitter.options.chooses_terms)


def _fit_unless_mistaken(diagnosis: Diagnosis, fitter: Fitter) -> Fitted:
    """No further term helps a problem that is stated wrongly, and the search for one takes longest there."""
    search, chooses_terms = fitter.search(diagnosis.problem), fitter.options.chooses_terms
    if chooses_terms and diagnosis.is_far_off and (plain := diagnosis.plain_fit_if_settled()):
        return plain
    first_fit = search.descend(first_guess(search))
    if chooses_terms and not first_fit.explains_all and (plain := diagnosis.plain_fit_if_settled()):
        return plain
    estimate = identify(search, first_fit)
    search.on_stage("validating")
    return fitter.replayed(search.objective, estimate)
