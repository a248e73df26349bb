"""A published staircase study: successes and trials, by level and policy."""

PUBLISHED = {
    "1": {"A": (49, 50), "B": (34, 50), "C": (31, 50), "D": (25, 50)},
    "2": {"A": (46, 50), "B": (27, 50), "C": (11, 50), "D": (11, 50)},
    "3": {"A": (50, 50), "B": (12, 50)},
    "4": {"A": (23, 30), "B": (2, 30)},
}


def sheet(separator=",", words=("1", "0")):
    rows = [("level", "policy", "success")]
    for level, policies in PUBLISHED.items():
        for policy, (successes, trials) in policies.items():
            rows += [(level, policy, words[trial >= successes]) for trial in range(trials)]
    return "".join(separator.join(row) + "\n" for row in rows)
