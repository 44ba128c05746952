// The steps that precede every start of unattended work, by `up` or from the dashboard.

import { getDataDirectory } from "../registry/omp-directories";
import { readDeadlines, requireReadableDeadlines, writeDeadlines } from "../store/deadlines";
import { applyDeadline } from "./deadline";
import { requireOmp } from "./start";
import { requireTmux } from "./tmux";

/**
 * Checks the required programs, and stores the deadline, since a reopened session continues its work at once. `names`
 * and `until` are as for `applyDeadline`.
 */
export function prepareLaunch(names: string[] | undefined, until?: number | null): void {
	requireTmux();
	requireOmp();
	const directory = getDataDirectory();
	requireReadableDeadlines(directory, until !== undefined);
	writeDeadlines(directory, applyDeadline(readDeadlines(directory), names, until, Date.now()));
}
