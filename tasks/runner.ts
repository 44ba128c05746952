// The runner's loop: it reads the backlog and the sessions, asks the scheduler, and executes its actions.

import { watch } from "node:fs";
import { withTimeout } from "../async";
import { getErrorMessage } from "../errors";
import { Config, getConfigPath, type Repository } from "../launch/config";
import { readSettingsOrDefaults } from "../launch/plugin-settings";
import { sendNotification } from "../launch/send-notification";
import { listPanes, type Pane } from "../launch/tmux";
import { isLive, type ListedSession, SessionList } from "../registry/list";
import { getDataDirectory } from "../registry/omp-directories";
import { type Deadlines, getDeadline, readDeadlines } from "../store/deadlines";
import { cacheByStamp, createPrivateDirectory, getFileStamp } from "../store/files";
import { getRecordsDirectory } from "../store/record";
import type { ActiveBacklog, Task } from "../store/task";
import { truncateLine } from "../text";
import { DAY, formatTime, MINUTE, SECOND } from "../time";
import { listUnreportedBacklogs } from "./budget";
import { TaskExecutor } from "./executor";
import { createSchedule, type Schedule, type ScheduledAction } from "./scheduler";
import { RunnerSleepInhibitor } from "./sleep-inhibitor";
import { type BacklogSnapshot, editBacklog, getBacklogStamp, readBacklog } from "./store";
import { formatTaskCounts, isSummaryDue, selectSummaryTasks } from "./summary";
import { findRepository, getSessionName, isSameRepository } from "./task";

/** A record's change wakes the loop at once. This covers time, the backlog, and an omp that is killed. */
const POLL_INTERVAL_MS = SECOND;
const MIN_INTERVAL_MS = 50;
const ERROR_RETRY_DELAY_MS = 5 * SECOND;
/** An error that has lasted this long, as on a full disk, is notified. */
const PERSISTENT_ERROR_MS = 2 * ERROR_RETRY_DELAY_MS;
/** An error after this long without one starts a new series. */
const ERROR_SERIES_GAP_MS = MINUTE;

const logLine = (text: string): void => console.log(`${formatTime(Date.now(), Date.now())}  ${truncateLine(text)}`);

/** While the user has left the config invalid, the last valid one applies. */
function readRepositories(previous: Repository[] | undefined): Repository[] {
	try {
		return new Config().repositories;
	} catch (error) {
		if (!previous) throw error;
		logLine(getErrorMessage(error));
		return previous;
	}
}

export class Runner {
	readonly #sessionList = new SessionList();
	readonly #readBacklog = cacheByStamp(getBacklogStamp, readBacklog);
	readonly #readRepositories = cacheByStamp(() => getFileStamp(getConfigPath()), readRepositories);
	/** By task id, the actions in progress. */
	readonly #executions = new Map<number, AbortController>();
	readonly #sleepInhibitor = new RunnerSleepInhibitor();
	/** By window label, the end of the last hold that was notified. */
	readonly #notifiedHoldEnds = new Map<string, number>();
	#errorSeries = { firstAt: 0, lastAt: Number.NEGATIVE_INFINITY, isNotified: false };
	#pendingNotificationCount = 0;
	#wakeSignal = Promise.withResolvers<void>();

	constructor(private readonly lock: Disposable) {}

	/** Resolves once no active backlog has work, with the lock released. */
	async run(): Promise<void> {
		const recordsDirectory = getRecordsDirectory(getDataDirectory());
		createPrivateDirectory(recordsDirectory);
		try {
			watch(recordsDirectory, () => this.#wakeSignal.resolve()).on("error", () => {});
		} catch (error) {
			logLine(`Polling only, since ${recordsDirectory} cannot be watched: ${getErrorMessage(error)}`);
		}
		for (; ; await Bun.sleep(MIN_INTERVAL_MS)) {
			this.#wakeSignal = Promise.withResolvers();
			if (await this.#runIteration().catch(error => this.#delayAfterError(error))) return;
			await withTimeout(POLL_INTERVAL_MS, this.#wakeSignal.promise);
		}
	}

	/** Kills the checks in progress. */
	abort(): void {
		for (const controller of this.#executions.values()) controller.abort();
	}

	async #delayAfterError(error: unknown): Promise<undefined> {
		logLine(getErrorMessage(error));
		this.#notifyPersistentError(error);
		await Bun.sleep(ERROR_RETRY_DELAY_MS);
	}

	#notifyPersistentError(error: unknown): void {
		const now = performance.now();
		const isNewSeries = now - this.#errorSeries.lastAt > ERROR_SERIES_GAP_MS;
		const { firstAt, isNotified } = isNewSeries ? { firstAt: now, isNotified: false } : this.#errorSeries;
		const isPersistent = now - firstAt >= PERSISTENT_ERROR_MS;
		this.#errorSeries = { firstAt, lastAt: now, isNotified: isPersistent };
		if (isNotified || !isPersistent) return;
		const publicText = "The task runner keeps failing, and retries. The tmux session omp-task-runner shows the error.";
		void this.#notify({ kind: "failed", text: `The task runner keeps failing: ${getErrorMessage(error)}`, publicText });
	}

	/** Returns true if the runner is to exit. */
	async #runIteration(): Promise<boolean> {
		// Taken first: an action that ends during the read below has changed what that read returns.
		const busyTaskIds = new Set(this.#executions.keys());
		const snapshot = this.#readBacklog();
		const { all: sessions, accounts } = await this.#sessionList.read();
		const repositories = this.#readRepositories();
		let panes: Pane[] | undefined;
		const findPane = (name: string) => {
			panes ??= listPanes();
			return panes.find(pane => pane.name === name);
		};
		const input = { ...snapshot, now: Date.now(), repositories, sessions, accounts, findPane, busyTaskIds };
		const deadlines = readDeadlines(getDataDirectory());
		const getOptions = ({ repository, repositoryPath }: ActiveBacklog) => ({
			deadline: getDeadline(deadlines, repository),
			settings: readSettingsOrDefaults(repositoryPath),
		});
		const schedule = createSchedule({ ...input, getOptions });
		this.#sleepInhibitor.setActive(schedule.shouldKeepAwake);
		this.#abortObsoleteActions(snapshot);
		for (const scheduled of schedule.actions) void this.#execute(scheduled, repositories);
		this.#saveStatuses(schedule, input.now);
		this.#notifyWindowHolds(schedule, sessions, input.now);
		if (this.#reportDeadline(snapshot, deadlines, input.now) || !schedule.isFinished) return false;
		// A task that ends just after the deadline gets no second summary.
		if (!snapshot.activeBacklogs.some(({ isDeadlineReported }) => isDeadlineReported)) this.#sendSummary(snapshot);
		const hasWork = schedule.hasOpenSession || this.#executions.size > 0 || this.#pendingNotificationCount > 0;
		return !hasWork && this.#deactivateAll(snapshot);
	}

	#abortObsoleteActions({ tasks, activeBacklogs }: BacklogSnapshot): void {
		for (const [id, controller] of this.#executions) {
			const task = tasks.find(task => task.id === id);
			if (!task || !activeBacklogs.some(backlog => isSameRepository(backlog, task))) controller.abort();
		}
	}

	async #execute(scheduled: ScheduledAction, repositories: Repository[]): Promise<void> {
		const { task, action } = scheduled;
		const controller = new AbortController();
		this.#executions.set(task.id, controller);
		logLine(`${getSessionName(task)}: ${action.type === "setState" ? action.state : action.type}`);
		const notify = (task: Task, publicText: string, detail: string) => {
			const sessionName = getSessionName(task);
			void this.#notify({ kind: "asking", text: `${publicText} ${detail}`, publicText, sessionName });
		};
		const options = { repository: findRepository(repositories, task), signal: controller.signal, notify };
		await new TaskExecutor(scheduled, options).execute().catch(error => this.#delayAfterError(error));
		this.#executions.delete(task.id);
		this.#wakeSignal.resolve();
	}

	async #notify(request: Parameters<typeof sendNotification>[0]): Promise<void> {
		logLine(request.text);
		this.#pendingNotificationCount++;
		await sendNotification(request);
		this.#pendingNotificationCount--;
		this.#wakeSignal.resolve();
	}

	#saveStatuses({ statuses }: Schedule, now: number): void {
		for (const [backlog, { hold, isHeld, isIdle }] of statuses) {
			const fields = { hold: hold?.text ?? null, idleSince: isIdle ? (backlog.idleSince ?? now) : undefined };
			if (fields.hold === backlog.hold && fields.idleSince === backlog.idleSince) continue;
			if (isHeld) logLine(`${backlog.repository}: ${fields.hold}`);
			editBacklog(database => {
				const stored = database.listActiveBacklogs().find(other => isSameRepository(other, backlog));
				if (stored?.activatedAt === backlog.activatedAt) database.saveActiveBacklog({ ...stored, ...fields });
			});
		}
	}

	/** Notifies once of a limit or a reserve that holds a backlog, unless a session waits for it and so has notified. */
	#notifyWindowHolds({ statuses }: Schedule, sessions: ListedSession[], now: number): void {
		for (const { hold, isHeld } of statuses.values()) {
			const { windowLabel, endsAt } = hold ?? {};
			if (!hold || !isHeld || !windowLabel || !endsAt) continue;
			if ((this.#notifiedHoldEnds.get(windowLabel) ?? 0) > now) continue;
			this.#notifiedHoldEnds.set(windowLabel, endsAt);
			if (sessions.some(session => isLive(session) && session.wait?.stop?.label === windowLabel)) continue;
			const text = `The backlog is on hold. ${hold.text}`;
			const kind = hold.isTemporary ? "blocked" : "gaveUp";
			void this.#notify({ kind, text, publicText: text, isUrgent: endsAt - now > DAY });
		}
	}

	/** Sends the counts once when a deadline stops a backlog. Returns whether it did. */
	#reportDeadline(snapshot: BacklogSnapshot, deadlines: Deadlines, now: number): boolean {
		const backlogs = listUnreportedBacklogs(snapshot, deadlines, now);
		if (backlogs.length === 0) return false;
		editBacklog(database => {
			for (const stored of database.listActiveBacklogs()) {
				const isReported = backlogs.some(
					other => isSameRepository(other, stored) && other.activatedAt === stored.activatedAt,
				);
				if (isReported) database.saveActiveBacklog({ ...stored, isDeadlineReported: true });
			}
		});
		this.#sendSummary(snapshot, true);
		return true;
	}

	#sendSummary({ tasks, activeBacklogs }: BacklogSnapshot, isAtDeadline = false): void {
		const counted = selectSummaryTasks(tasks, activeBacklogs);
		// After `down` no backlog is active, and none has finished.
		if (activeBacklogs.length === 0 || !(isAtDeadline || isSummaryDue(counted, Date.now()))) return;
		const ended = counted.filter(task => task.endedAt !== null && !task.isSummarized);
		editBacklog(database => {
			for (const task of ended) {
				if (Bun.deepEquals(database.findTask(task.id), task)) database.saveTask({ ...task, isSummarized: true });
			}
		});
		const text = `${isAtDeadline ? "Stopped by up --until: " : ""}${formatTaskCounts(counted)}.`;
		void this.#notify({ kind: "backlogFinished", text, publicText: text });
	}

	/**
	 * Returns false if a command has written since `snapshot` was read. The lock is released inside the transaction, so
	 * an `up` either is seen here or finds no runner.
	 */
	#deactivateAll(snapshot: BacklogSnapshot): boolean {
		return editBacklog(database => {
			const current = { tasks: database.listTasks(), activeBacklogs: database.listActiveBacklogs() };
			if (!Bun.deepEquals(current, snapshot)) return false;
			for (const backlog of current.activeBacklogs) database.deleteActiveBacklog(backlog);
			this.lock[Symbol.dispose]();
			return true;
		});
	}
}
