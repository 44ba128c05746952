// Whether each repository's queued tasks are being worked through, for every view.

import type { RepositoryRef } from "../store/task";
import { isRunnerAlive } from "./runner-lock";
import type { BacklogSnapshot } from "./store";
import { isSameRepository } from "./task";

export interface BacklogStatus extends RepositoryRef {
	/** False before `up`, and after `down` or a reboot. */
	isActive: boolean;
	/** Why an active backlog starts no task now. */
	hold: string | null;
}

/** Returns one status for each repository that has a queued or running task. */
export function getBacklogStatuses({ tasks, activeBacklogs }: BacklogSnapshot): BacklogStatus[] {
	const backlogs = activeBacklogs.length > 0 && isRunnerAlive() ? activeBacklogs : [];
	const statuses: BacklogStatus[] = [];
	for (const task of tasks) {
		if (task.state !== "queued" && task.state !== "running") continue;
		if (statuses.some(status => isSameRepository(status, task))) continue;
		const backlog = backlogs.find(other => isSameRepository(other, task));
		const { repository, repositoryPath } = task;
		statuses.push({ repository, repositoryPath, isActive: backlog !== undefined, hold: backlog?.hold ?? null });
	}
	return statuses;
}
