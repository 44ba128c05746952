// Lines that say why a repository's tasks are not running.

import { formatShellCommand } from "../shell";
import { getBacklogStatuses } from "../tasks/status";
import { type BacklogSnapshot, readBacklog } from "../tasks/store";
import { printLine } from "./output";

/** Returns one line for each backlog that is inactive or on hold, or only for that of `repositoryName`. */
export function formatBacklogHolds(backlog: BacklogSnapshot, repositoryName?: string): string[] {
	return getBacklogStatuses(backlog)
		.filter(({ repository }) => repositoryName === undefined || repository === repositoryName)
		.flatMap(({ repository, isActive, hold }) => {
			if (isActive) return hold ? `${repository}: on hold. ${hold}` : [];
			return `${repository}: not running. To start its tasks: ${formatShellCommand(["omp-auto-resume", "up", repository])}`;
		});
}

export function printBacklogHold(repositoryName: string): void {
	formatBacklogHolds(readBacklog(), repositoryName).forEach(printLine);
}
