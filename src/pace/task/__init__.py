"""The walking task: its rewards and curricula, and the rollout by which every policy is scored."""
