// Lists the sessions from their records. A repeated `read` parses only the files that changed.

import { existsSync, readdirSync } from "node:fs";
import { formatBlockName } from "../presentation/wording";
import { type Dismissal, readDismissals } from "../store/dismissals";
import { getFileStamp } from "../store/files";
import { describeParseError } from "../store/format";
import { type HistorySelector, readPartialRecord } from "../store/partial-record";
import { getRecordsDirectory, type SessionRecord } from "../store/record";
import { getUsagePath, readUsageFile } from "../store/usage-file";
import { formatIsoTime } from "../time";
import type { Account } from "../usage-client";
import { type CurrentAccount, getCurrentAccounts } from "./accounts";
import { includeStatusHistory, OPEN_WORK_HISTORY } from "./history-selectors";
import { Liveness } from "./liveness";
import { withDistinctNames } from "./names";
import { getDataDirectory } from "./omp-directories";
import { getOutcomeView, getSessionState } from "./outcome";
import { readProcessTable } from "./process-table";
import { getSessionStatus, getSortRank } from "./status";
import { findTaskQuestions } from "./task-questions";
import type { ListedSession, ProcessState } from "./types";

export type { ListedSession };

export interface Snapshot {
	/** The sessions that have not ended, sorted by status: needs the user, waiting, working, the rest. */
	sessions: ListedSession[];
	/** `sessions` and the ended sessions, in the same order. */
	all: ListedSession[];
	accounts: CurrentAccount[];
	problems: string[];
}

interface RecordFile {
	stamp: string;
	read: ReturnType<typeof readPartialRecord>;
}

export const isLive = ({ state }: Pick<ListedSession, "state">): boolean => state !== "stopped" && state !== "ended";

type SessionWithState = Omit<ListedSession, "result" | "status">;

function addState(record: SessionRecord, process: ProcessState, stamp: string): SessionWithState {
	const state = getSessionState(record, process);
	const pending = state === "ended" ? { wait: null, queued: [] } : {};
	return { ...record, ...pending, state, process, stamp };
}

function addStatus(
	session: SessionWithState,
	dismissals: Dismissal[],
	hasTaskQuestion: boolean,
	now: number,
): ListedSession {
	const result = getOutcomeView(session, now);
	const isDismissed = dismissals.some(
		({ id, key, outcomeAt }) =>
			id === session.id &&
			key === session.key &&
			(outcomeAt === null ? session.endedBy === "user" : outcomeAt === result?.at),
	);
	const status = getSessionStatus({ ...session, result, isDismissed, hasTaskQuestion }, now);
	// The label and the text can change with the time alone.
	const stamp = [session.stamp, session.process, session.name, status.label, result?.text].join(" ");
	return { ...session, result, status, stamp };
}

/** Selects one record per session id: that of the live process, or else the most recently updated. */
function selectCurrentRecords(sessions: SessionWithState[]): SessionWithState[] {
	const ranked = sessions.toSorted((a, b) => Number(isLive(a)) - Number(isLive(b)) || a.updatedAt - b.updatedAt);
	return [...new Map(ranked.map(session => [session.id, session])).values()];
}

function sortSessions(sessions: ListedSession[]): ListedSession[] {
	return sessions
		.map(session => ({ session, rank: getSortRank(session.status), name: session.name.toLowerCase() }))
		.sort((a, b) => a.rank - b.rank || (a.name < b.name ? -1 : 1))
		.map(({ session }) => session);
}

function readReportedAccounts(dir: string, problems: string[]): Account[] {
	const usage = readUsageFile(dir);
	if (usage.kind === "ok") return Object.values(usage.value.providers).flatMap(({ accounts }) => accounts);
	if (usage.kind !== "missing") problems.push(`Skipped ${getUsagePath(dir)}: ${describeParseError(usage)}.`);
	return [];
}

export class SessionList {
	/** Parsed record files by path. */
	#files = new Map<string, RecordFile>();
	readonly #liveness: Liveness;

	constructor(readonly dir = getDataDirectory()) {
		this.#liveness = new Liveness(dir);
	}

	/** Each session's `log` and `spans` have at least what `selector` selects. No other field depends on it. */
	async read(selector = OPEN_WORK_HISTORY): Promise<Snapshot> {
		const problems: string[] = [];
		const records = await this.#readRecords(includeStatusHistory(selector), problems);
		const named = withDistinctNames(selectCurrentRecords(records));
		const questionKeys = await findTaskQuestions(this.dir, named.filter(isLive), problems);
		const [dismissals, now] = [readDismissals(this.dir), Date.now()];
		const all = sortSessions(named.map(session => addStatus(session, dismissals, questionKeys.has(session.key), now)));
		const headerAccounts = all.flatMap(({ meters }) => meters);
		const accounts = getCurrentAccounts(this.dir, readReportedAccounts(this.dir, problems), headerAccounts);
		return { all, sessions: all.filter(({ state }) => state !== "ended"), accounts, problems };
	}

	close(): void {
		this.#liveness.closeProbesExcept(new Set());
	}

	async #readRecords(selector: HistorySelector, problems: string[]): Promise<SessionWithState[]> {
		const directory = getRecordsDirectory(this.dir);
		const names = existsSync(directory) ? readdirSync(directory) : [];
		const socketKeys = new Set(names.filter(name => name.endsWith(".sock")).map(name => name.replace(".sock", "")));
		this.#liveness.closeProbesExcept(socketKeys);
		const paths = names.filter(name => name.endsWith(".json")).map(name => `${directory}/${name}`);
		this.#files = new Map(paths.map(path => [path, this.#readFile(path, selector)]));

		const processes = readProcessTable();
		const sessions: Promise<SessionWithState>[] = [];
		for (const [path, { stamp, read }] of this.#files) {
			if (read.kind === "ok") {
				const { record } = read.value;
				const state = this.#liveness.getProcessState(record, socketKeys.has(record.key), processes);
				sessions.push(state.then(process => addState(record, process, stamp)));
			} else if (read.kind !== "missing") problems.push(`Skipped ${path}: ${describeParseError(read)}.`);
		}
		return this.#addUnsavedRecords(await Promise.all(sessions), socketKeys);
	}

	/** Adds the records that processes send because they cannot write them, in place of their outdated files. */
	async #addUnsavedRecords(sessions: SessionWithState[], socketKeys: Set<string>): Promise<SessionWithState[]> {
		const suspendedKeys = new Set(sessions.flatMap(({ key, process }) => (process === "suspended" ? key : [])));
		const keys = [...socketKeys.difference(suspendedKeys)];
		const records = await Promise.all(keys.map(key => this.#liveness.getUnsavedRecord(key)));
		return records
			.filter(record => record !== undefined)
			.reduce((current, record) => {
				const isOutdated = ({ key, endedBy, updatedAt }: SessionRecord) =>
					key === record.key && endedBy === null && updatedAt <= record.updatedAt;
				return [...current.filter(other => !isOutdated(other)), addState(record, "running", `${record.updatedAt}`)];
			}, sessions);
	}

	#readFile(path: string, selector: HistorySelector): RecordFile {
		const stamp = getFileStamp(path);
		const cached = this.#files.get(path);
		const lacksHistory = cached?.read.kind === "ok" && selector(cached.read.value.header) < cached.read.value.logSince;
		return cached?.stamp === stamp && !lacksHistory ? cached : { stamp, read: readPartialRecord(path, selector) };
	}
}

export function readSessions(selector?: HistorySelector): Promise<Snapshot> {
	const list = new SessionList();
	return list.read(selector).finally(() => list.close());
}

function getApprovalId(result: NonNullable<ListedSession["result"]>): string | undefined {
	return result.kind === "asking" && result.decision.code === "asking" ? result.decision.approvalId : undefined;
}

/** Converts to the documented format of `status --json` and `GET /api/sessions`. */
export function toPublicJson(sessions: ListedSession[]): object {
	return {
		version: 1,
		sessions: sessions.map(({ id, name, cwd, state, wait, model, tmux, result, status }) => ({
			id,
			name,
			cwd,
			state,
			limit: wait && formatBlockName(wait.stop && { ...wait.stop, login: undefined }),
			resumeAt: wait?.dueAt ? formatIsoTime(wait.dueAt) : null,
			model,
			tmux: state === "stopped" ? null : tmux,
			outcome: result && {
				kind: result.kind,
				at: formatIsoTime(result.at),
				text: result.text,
				approvalId: getApprovalId(result),
			},
			stalledSince: status.label === "stalled" && status.time ? formatIsoTime(status.time.at) : null,
		})),
	};
}
