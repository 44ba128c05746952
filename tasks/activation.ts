// What `up` and `down` do to the backlog: they activate and deactivate it for each repository, and start the runner.

import { join } from "node:path";
import { pollUntil } from "../async";
import { UserError } from "../errors";
import type { Repository } from "../launch/config";
import { findPane, startScript } from "../launch/start";
import { killPane, readLastLines } from "../launch/tmux";
import type { ListedSession } from "../registry/list";
import { getAgentDirectory } from "../registry/omp-directories";
import type { RepositoryRef, Task } from "../store/task";
import { MINUTE, SECOND } from "../time";
import { isRunnerAlive } from "./runner-lock";
import { editBacklog, readBacklog } from "./store";
import { formatTaskCounts } from "./summary";
import { findRepository, getSessionName, isOpen, isSameRepository } from "./task";
import { isContinuedByUser } from "./task-policy";

const RUNNER_PANE_NAME = "task-runner";
const CONCURRENT_UP_MS = 5 * SECOND;
const RUNNER_POLL = { timeoutMs: MINUTE, intervalMs: 100 };
const START_POLL = { timeoutMs: 2 * MINUTE, intervalMs: 0.25 * SECOND };

/** Returns the tasks that need the runner. */
export function filterPendingTasks(tasks: Task[], sessions: ListedSession[]): Task[] {
	const sessionsById = new Map<string | undefined, ListedSession>(sessions.map(session => [session.id, session]));
	return tasks.filter(task => isOpen(task) || isContinuedByUser(task, sessionsById.get(task.sessions.at(-1)?.id)));
}

/** Returns the backlogs of `tasks` that are selected by their repository's name, old or new, or by a session's name. */
export function selectBacklogs(
	tasks: Task[],
	repositories: Repository[],
	isSelected: (name: string) => boolean,
): RepositoryRef[] {
	const backlogs: RepositoryRef[] = [];
	for (const task of tasks) {
		if (backlogs.some(backlog => isSameRepository(backlog, task))) continue;
		const names = [task.repository, findRepository(repositories, task)?.name ?? task.repository, getSessionName(task)];
		if (names.some(isSelected)) backlogs.push({ repository: task.repository, repositoryPath: task.repositoryPath });
	}
	return backlogs;
}

async function ensureRunner(): Promise<void> {
	const cwd = getAgentDirectory();
	let hasStarted = false;
	// A runner that is exiting has released its lock, and keeps its pane for a moment longer.
	const isAlive = await pollUntil(() => {
		if (isRunnerAlive()) return true;
		if (!hasStarted) {
			const script = join(import.meta.dirname, "runner-main.ts");
			hasStarted = startScript({ name: RUNNER_PANE_NAME, cwd, script, args: [] }).started;
			return undefined;
		}
		const pane = findPane(RUNNER_PANE_NAME, cwd);
		if (pane?.dead) throw new UserError(`The task runner exited as it started. ${readLastLines(pane)}`);
		// With no pane, it has found nothing to do.
		return pane ? undefined : true;
	}, RUNNER_POLL);
	if (!isAlive) throw new UserError(`The task runner did not start. Look at the tmux session omp-${RUNNER_PANE_NAME}.`);
}

/** Activates the backlogs of `owners`, which clears their holds and lets their stopped tasks be reopened. */
export async function activateBacklogs(owners: RepositoryRef[]): Promise<void> {
	const fields = { activatedAt: Date.now(), model: null, hold: null };
	editBacklog(database => {
		// A reboot leaves the earlier ones active, and `up <name>` must not start those.
		if (!isRunnerAlive() && findPane(RUNNER_PANE_NAME, getAgentDirectory())?.dead !== false) {
			// A concurrent `up` may not have created the runner's pane yet.
			const isRecent = (activatedAt: number) => Math.abs(fields.activatedAt - activatedAt) < CONCURRENT_UP_MS;
			const stale = database.listActiveBacklogs().filter(({ activatedAt }) => !isRecent(activatedAt));
			for (const backlog of stale) database.deleteActiveBacklog(backlog);
		}
		for (const { repository, repositoryPath } of owners) {
			database.saveActiveBacklog({ repository, repositoryPath, ...fields });
		}
		for (const task of database.listTasks()) {
			const hasFailedToStart = task.state === "queued" && task.reason !== null;
			if (hasFailedToStart && owners.some(owner => isSameRepository(owner, task)))
				database.saveTask({ ...task, reason: null });
		}
	});
	await ensureRunner();
}

function describeBacklogStart(owner: RepositoryRef): string | undefined {
	const { tasks: allTasks, activeBacklogs } = readBacklog();
	const backlog = activeBacklogs.find(other => isSameRepository(other, owner));
	const tasks = allTasks.filter(task => isSameRepository(task, owner) && isOpen(task));
	const started = tasks.filter(({ state }) => state !== "queued");
	const isOpening = ({ run, state }: Task) =>
		run?.activatedAt !== backlog?.activatedAt || (state === "running" && !run?.message.isDelivered);
	const failure = tasks.find(({ state, reason }) => state === "queued" && reason)?.reason;
	if (failure) throw new UserError(`no task can start. ${failure.text}`);
	if (backlog && started.some(isOpening)) return undefined;
	const running = started.find(({ state }) => state === "running");
	const counts = formatTaskCounts(tasks.filter(task => task !== running));
	if (running) return `task ${running.id} is running, as ${getSessionName(running)}${counts && `; ${counts}`}`;
	if (backlog?.hold && tasks.length > started.length) return `${counts}. ${backlog.hold}`;
	return backlog && tasks.length > started.length ? undefined : counts || "no task is left";
}

/** Waits until the backlog's first task runs or is held, and describes that. Throws if no task can start. */
export async function waitForBacklogStart(owner: RepositoryRef): Promise<string> {
	return (await pollUntil(() => describeBacklogStart(owner), START_POLL)) ?? 'still starting; see "task list"';
}

/** Deactivates the backlogs that match `isSelected`, and ends the runner if none is left. */
export async function deactivateBacklogs(isSelected: (name: string) => boolean): Promise<void> {
	if (!readBacklog().activeBacklogs.some(({ repository }) => isSelected(repository))) return;
	const hasOthers = editBacklog(database => {
		const backlogs = database.listActiveBacklogs();
		const selected = backlogs.filter(({ repository }) => isSelected(repository));
		for (const backlog of selected) database.deleteActiveBacklog(backlog);
		return selected.length < backlogs.length;
	});
	const pane = hasOthers ? undefined : findPane(RUNNER_PANE_NAME, getAgentDirectory());
	if (pane) {
		killPane(pane);
		await pollUntil(() => !isRunnerAlive() || undefined, RUNNER_POLL);
	}
}
