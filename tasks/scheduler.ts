// Pure: from the backlog and the sessions, what the runner does next. It keeps no state, so a restart loses nothing.

import type { Repository } from "../launch/config";
import type { Pane } from "../launch/tmux";
import { isLive, type ListedSession } from "../registry/list";
import { MAX_KEEP_AWAKE_MS } from "../session/selectors";
import type { ActiveBacklog, Task } from "../store/task";
import type { Account } from "../usage-client";
import { findHold, type Hold, type HoldContext } from "./holds";
import { findRepository, getSessionName, isSameRepository } from "./task";
import { decideTaskAction, type TaskAction } from "./task-policy";

export interface SchedulerInput {
	now: number;
	tasks: Task[];
	activeBacklogs: ActiveBacklog[];
	repositories: Repository[];
	/** Ended sessions included. */
	sessions: ListedSession[];
	accounts: Account[];
	/** Returns what the user has set for `backlog`. */
	getOptions(backlog: ActiveBacklog): Pick<HoldContext, "deadline" | "settings">;
	findPane(name: string): Pane | undefined;
	/** The tasks whose previous action is still in progress. */
	busyTaskIds: ReadonlySet<number>;
}

export interface ScheduledAction {
	task: Task;
	backlog: ActiveBacklog;
	action: TaskAction;
}

export interface ScheduledStatus {
	/** Why the backlog starts no task, or would start none if one were added. */
	hold: Hold | undefined;
	/** `hold` keeps a queued task from starting. */
	isHeld: boolean;
	/** None of its tasks can progress without the user. */
	isIdle: boolean;
}

export interface Schedule {
	actions: ScheduledAction[];
	statuses: Map<ActiveBacklog, ScheduledStatus>;
	/** No task can progress without the user. */
	isFinished: boolean;
	/** A task's omp is still open, so the user can make it progress at any time. */
	hasOpenSession: boolean;
	/** A task is in progress, or a hold ends soon enough. A session that waits decides this for itself. */
	shouldKeepAwake: boolean;
}

function createHoldContext(input: SchedulerInput, backlog: ActiveBacklog, tasks: Task[]): HoldContext {
	const { now, sessions, accounts } = input;
	const repository = findRepository(input.repositories, backlog);
	const hasSameArgs = ({ launch, commandLine }: ListedSession) =>
		Bun.deepEquals(launch ? [...launch.args, ...launch.extra] : commandLine?.args, repository?.args);
	const model = backlog.model ?? sessions.find(session => isLive(session) && hasSameArgs(session))?.model ?? null;
	return { now, backlog, repository, tasks, sessions, accounts, model, ...input.getOptions(backlog) };
}

/** Whether the checkout has, or may get, unfinished changes from `task`. */
function isHoldingCheckout({ inPlace, state, changes }: Task): boolean {
	if (!inPlace) return false;
	return (
		state === "running" || state === "asking" || (["failed", "cancelled"].includes(state) && changes?.fileCount !== 0)
	);
}

function findCheckoutHold(input: SchedulerInput, startedTasks: Task[], path: string): Hold | undefined {
	const isHolder = (task: Task) => isHoldingCheckout(task) || (task.inPlace && input.busyTaskIds.has(task.id));
	const holder =
		startedTasks.find(task => task.inPlace && task.repositoryPath === path) ??
		input.tasks.find(task => task.repositoryPath === path && isHolder(task));
	if (holder) {
		const isTemporary = holder.state === "running" || holder.state === "queued" || input.busyTaskIds.has(holder.id);
		const advice = isTemporary ? "" : " Finish, retry or remove it.";
		return { text: `Task ${holder.id} holds the checkout.${advice}`, isTemporary };
	}
	const agent = input.sessions.find(
		({ cwd, state, result }) =>
			cwd === path && (state === "working" || state === "waiting" || (state === "idle" && result?.kind === "asking")),
	);
	return agent && { text: `The session ${agent.name} is using the checkout.`, isTemporary: true };
}

/** Returns the first queued task that can start, or else why none can. */
function selectNextTask(
	input: SchedulerInput,
	context: HoldContext,
	startedTasks: Task[],
): { task?: Task; hold?: Hold } {
	const { tasks, backlog } = context;
	const queued = tasks.filter(({ state }) => state === "queued");
	const hold = findHold(context);
	if (hold || queued.length === 0) return { hold };
	const unfinishedIds = new Set(tasks.flatMap(({ id, state }): (number | null)[] => (state === "done" ? [] : [id])));
	const ready = queued.filter(({ after }) => !unfinishedIds.has(after));
	const checkoutHold = findCheckoutHold(input, startedTasks, backlog.repositoryPath);
	const task = ready.find(({ inPlace }) => !inPlace || !checkoutHold);
	if (task) return { task };
	if (ready.length > 0) return { hold: checkoutHold };
	return { hold: { text: "Each queued task depends on one that needs you.", isTemporary: false } };
}

function decideStartedTask(input: SchedulerInput, context: HoldContext, task: Task, session?: ListedSession) {
	const { run } = task;
	if (!run || input.busyTaskIds.has(task.id)) return undefined;
	const isSuccessor = (other: ListedSession) => other.key === session?.key && other.endedBy !== "switch";
	const action = decideTaskAction({
		now: input.now,
		task,
		run,
		activatedAt: context.backlog.activatedAt,
		session,
		nextSession: session?.endedBy === "switch" ? input.sessions.find(isSuccessor) : undefined,
		pane: run.isClosed ? undefined : input.findPane(getSessionName(task)),
	});
	// Only a started omp knows its model for certain, so the holds apply again before the prompt is sent.
	const isFirstPrompt = action?.type === "deliver" && run.message.kind === "prompt" && isUnused(action.session);
	if (isFirstPrompt && findHold({ ...context, model: action.session.model })) {
		return { type: "requeue", session: action.session } satisfies TaskAction;
	}
	return action;
}

const isUnused = ({ spans, queued }: ListedSession): boolean =>
	queued.length === 0 && spans.every(({ activity }) => activity === "idle" || activity === "stopped");

export function createSchedule(input: SchedulerInput): Schedule {
	const schedule: Schedule = {
		actions: [],
		statuses: new Map(),
		isFinished: true,
		hasOpenSession: false,
		shouldKeepAwake: false,
	};
	const sessionsById = new Map<string | undefined, ListedSession>(input.sessions.map(session => [session.id, session]));
	const startedTasks: Task[] = [];
	for (const backlog of input.activeBacklogs) {
		const tasks = input.tasks.filter(task => isSameRepository(task, backlog));
		const context = createHoldContext(input, backlog, tasks);
		let isOccupied = false;
		let isWorking = false;
		for (const task of tasks) {
			const session = sessionsById.get(task.sessions.at(-1)?.id);
			const action = decideStartedTask(input, context, task, session);
			if (action) schedule.actions.push({ task, backlog, action });
			const isBusy = action !== undefined || input.busyTaskIds.has(task.id);
			// Ending a finished task's omp overlaps with the next start.
			isOccupied ||= task.state === "running" || (isBusy && (task.state === "queued" || task.state === "asking"));
			isWorking ||= isBusy || (task.state === "running" && !session?.wait);
			schedule.isFinished &&= !isBusy;
			schedule.hasOpenSession ||= task.run?.isClosed === false && session !== undefined && isLive(session);
		}
		const { task, hold } = isOccupied ? {} : selectNextTask(input, context, startedTasks);
		if (task) {
			startedTasks.push(task);
			schedule.actions.push({ task, backlog, action: { type: "start" } });
		}
		const isHeld = hold !== undefined && tasks.some(({ state }) => state === "queued");
		const isHeldTemporarily = isHeld && hold.isTemporary;
		const isIdle = !isOccupied && !task && !isHeldTemporarily;
		const isDueSoon = isHeldTemporarily && (hold.endsAt ?? Infinity) - input.now <= MAX_KEEP_AWAKE_MS;
		schedule.statuses.set(backlog, { hold, isHeld, isIdle });
		schedule.isFinished &&= isIdle;
		schedule.shouldKeepAwake ||= context.settings.keepAwake && (isWorking || task !== undefined || isDueSoon);
	}
	return schedule;
}
