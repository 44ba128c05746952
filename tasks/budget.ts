// Pure: whether the deadline of `up --until` has stopped a backlog.

import { type Deadlines, getDeadline } from "../store/deadlines";
import type { ActiveBacklog } from "../store/task";
import type { BacklogSnapshot } from "./store";
import { isSameRepository } from "./task";

function hasPassedDeadline(backlog: ActiveBacklog, deadlines: Deadlines, now: number): boolean {
	return (getDeadline(deadlines, backlog.repository) ?? Number.POSITIVE_INFINITY) <= now;
}

/** Returns the backlogs that their deadline has stopped with work left, and whose counts have not been sent. */
export function listUnreportedBacklogs(snapshot: BacklogSnapshot, deadlines: Deadlines, now: number): ActiveBacklog[] {
	const hasWork = (backlog: ActiveBacklog) =>
		snapshot.tasks.some(task => isSameRepository(task, backlog) && ["queued", "running"].includes(task.state));
	return snapshot.activeBacklogs.filter(
		backlog => !backlog.isDeadlineReported && hasPassedDeadline(backlog, deadlines, now) && hasWork(backlog),
	);
}
