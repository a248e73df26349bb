"""Fits a problem, and explains what is wrong with the fit. It calls the method, which knows nothing of causes."""

from pace.dynamics import Cause
from pace.errors import Notice
from pace.fit.diagnose.diagnosis import Diagnosis
from pace.fit.diagnose.hypothesis import Statement
from pace.fit.diagnose.lead import with_commands_earlier
from pace.fit.diagnose.oscillation import Oscillation
from pace.fit.diagnose.spoilers import without_spoilers
from pace.fit.diagnose.stretches import Contact, DriveOff
from pace.fit.fitter import Fitted, Fitter
from pace.fit.method import identify
from pace.fit.notices import fit_notices
from pace.fit.seed import first_guess
from pace.problem.match import Problem


def fit_and_explain(problem: Problem, statement: Statement, fitter: Fitter) -> tuple[Fitted, list[Notice], list[Cause]]:
    diagnosis, chooses_terms = Diagnosis(problem, statement, fitter), fitter.options.chooses_terms
    search = fitter.search(diagnosis.problem)
    first_fit = search.descend(first_guess(search))
    if moved := with_commands_earlier(first_fit, diagnosis, fitter):
        return fit_and_explain(moved, statement, fitter)
    # No further term helps a problem that is stated wrongly, and the search for one takes longest there.
    if plain := diagnosis.plain_fit_if_settled() if chooses_terms and not first_fit.explains_all else None:
        fitted = fitter.replayed(plain.objective, plain.estimate)
    else:
        estimate = identify(search, first_fit)
        # A larger error, which a further term has now explained, may have hidden a lead.
        if set(estimate.terms) - set(first_fit.terms) and (moved := with_commands_earlier(estimate, diagnosis, fitter)):
            return fit_and_explain(moved, statement, fitter)
        search.on_stage("validating")
        fitted = fitter.replayed(search.objective, estimate)
    notices = fit_notices(fitted, finished=True, terms_were_chosen=chooses_terms)
    causes = diagnosis.causes(fitted, notices, chooses_terms)
    has_no_remedy = all(cause.code in (Contact.code, DriveOff.code, Oscillation.code) for cause in causes)
    if (
        has_no_remedy
        and any(notice.code == "poor_fit" for notice in notices)
        and (rest := without_spoilers(fitted, fitter))
    ):
        fitted, notices, others = fit_and_explain(rest, statement, fitter)
        causes += [other for other in others if other.code not in [cause.code for cause in causes]]
    return fitted, notices, causes
