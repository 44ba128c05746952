// Writes this session's record, from which the companion command and the dashboard learn its state.

import { readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { getActivity, getOutcome, getSessionWaitView, listQueuedTexts } from "../session/selectors";
import type { SessionState } from "../session/state";
import { getDeadline, getDeadlineName, readDeadlines } from "../store/deadlines";
import { getFileStamp } from "../store/files";
import {
	type Activity,
	getRecordPath,
	getRecordPrefix,
	getRecordsDirectory,
	readRecord,
	type SessionRecord,
	writeRecordFile,
} from "../store/record";
import { truncateLine } from "../text";
import { DAY, MINUTE } from "../time";
import type { Account } from "../usage-client";
import { getQueuedTexts } from "./omp/agent-session";
import { readCommandLine, readLaunch } from "./omp/command-line";
import { getHostStoreDirectory, getRunMode, type Host, logError, runOrLogError } from "./omp/host";
import { pruneRecords } from "./prune-records";

const MAX_SPAN_COUNT = 1000;

function getTmuxPane(mode: string): SessionRecord["tmux"] {
	const { TMUX, TMUX_PANE } = process.env;
	return mode === "tui" && TMUX && TMUX_PANE ? { socket: TMUX.replace(/,\d+,-?\d+$/, ""), pane: TMUX_PANE } : null;
}

function appendSpan(spans: SessionRecord["spans"], activity: Activity, now: number): SessionRecord["spans"] {
	const allSpans = spans.at(-1)?.activity === activity ? spans : [...spans, { from: now, activity }];
	return allSpans.filter((_, index) => (allSpans[index + 1]?.from ?? now) > now - DAY).slice(-MAX_SPAN_COUNT);
}

export class RecordPublisher {
	readonly #directory: string;
	readonly #launch: SessionRecord["launch"];
	readonly #commandLine: ReturnType<typeof readCommandLine>;
	#spans: SessionRecord["spans"] = [];
	/** A change of `fingerprint` causes a write. `fileStamp` tells our own write from another process's. */
	#lastWrite?: { record: SessionRecord; fingerprint: string; fileStamp: string; isSaved: boolean };

	constructor(
		private readonly host: Host,
		private readonly processKey: string,
	) {
		this.#directory = getHostStoreDirectory(host);
		this.#launch = runOrLogError(host, "read how it was launched", () => readLaunch(host)) ?? null;
		this.#commandLine = runOrLogError(host, "read its flags", () => readCommandLine(host));
		pruneRecords(this.#directory).catch(error => logError(host, "remove old records", error));
	}

	/** Whether the session runs a task of the backlog. */
	get isTask(): boolean {
		return this.#launch?.taskId !== undefined;
	}

	get isLaunched(): boolean {
		return this.#launch !== null;
	}

	/** Returns the time that `up --until` has set for this launch. A session that was started manually has none. */
	readDeadline(): number | undefined {
		return this.#launch ? getDeadline(readDeadlines(this.#directory), getDeadlineName(this.#launch)) : undefined;
	}

	/** Whether a crash supervisor launched this omp. */
	get isSupervised(): boolean {
		return this.#launch?.id !== undefined;
	}

	/** The current record if its write failed, as on a full disk. Readers then get it from the control socket. */
	get unsavedRecord(): SessionRecord | undefined {
		return this.#lastWrite?.isSaved ? undefined : this.#lastWrite?.record;
	}

	get sessionName(): string {
		const { sessionManager: sessions } = this.host.ctx;
		return this.#launch?.name ?? sessions.getSessionName() ?? basename(sessions.getCwd());
	}

	/** Starts the record of omp's current session. Returns the record of the last process that had that session. */
	open(): SessionRecord | undefined {
		this.#spans = [];
		const directory = getRecordsDirectory(this.#directory);
		const prefix = getRecordPrefix(this.host.ctx.sessionManager.getSessionId());
		const [previous] = readdirSync(directory)
			.filter(name => name.startsWith(prefix) && name.endsWith(".json"))
			.map(name => readRecord(join(directory, name)))
			.flatMap(parsed => (parsed.kind === "ok" ? parsed.value : []))
			.sort((a, b) => b.updatedAt - a.updatedAt);
		if (previous) this.#spans = appendSpan(previous.spans, "stopped", previous.updatedAt);
		return previous;
	}

	/** Writes the record if it has changed, or if the last write was in an earlier minute. */
	publish(state: SessionState, meters: Account[]): void {
		const { ctx } = this.host;
		const { sessionManager: sessions, model } = ctx;
		const now = Date.now();
		const activity = getActivity(state);
		const fields = {
			id: sessions.getSessionId(),
			name: this.sessionName,
			// `ctx.cwd` keeps its first value, even after /move or a switch to another directory's session.
			cwd: sessions.getCwd(),
			file: sessions.getSessionFile() ?? null,
			model: model ? `${model.provider}/${model.id}` : null,
			commandLine: this.#commandLine ? { ...this.#commandLine, approvalMode: ctx.getApprovalMode() ?? null } : null,
			queued: [...getQueuedTexts(this.host), ...listQueuedTexts(state)].map(truncateLine),
			wait: getSessionWaitView(state) ?? null,
			outcome: getOutcome(state) ?? null,
			stall: state.progress.stall,
		};
		// `meters` is left out: it changes with every turn, and a write for each would slow a fast run.
		const fingerprint = JSON.stringify([fields, activity, state.log.at(-1), Math.floor(now / MINUTE)]);
		if (fingerprint === this.#lastWrite?.fingerprint) return;

		this.#spans = appendSpan(this.#spans, activity, now);
		const mode = getRunMode(this.host);
		const record: SessionRecord = {
			version: 3,
			...fields,
			...{ key: this.processKey, pid: process.pid, mode, tmux: getTmuxPane(mode), launch: this.#launch },
			updatedAt: now,
			endedBy: null,
			spans: this.#spans,
			log: [...state.log],
			meters,
		};
		const path = getRecordPath(this.#directory, record);
		let isSaved = false;
		try {
			writeRecordFile(path, record);
			isSaved = true;
		} finally {
			this.#lastWrite = { record, fingerprint, fileStamp: getFileStamp(path), isSaved };
		}
	}

	/**
	 * Has the next `publish` rewrite a record that another process has changed or removed. Returns true if the `cancel`
	 * command has marked it.
	 */
	checkExternalChange(): boolean {
		const lastWrite = this.#lastWrite;
		const path = lastWrite && getRecordPath(this.#directory, lastWrite.record);
		if (!lastWrite || !path || getFileStamp(path) === lastWrite.fileStamp) return false;
		this.#lastWrite = { ...lastWrite, fingerprint: "", fileStamp: getFileStamp(path) };
		const parsed = readRecord(path);
		return parsed.kind === "ok" && parsed.value.cancelled === true;
	}

	/** Writes the record a last time with `changes`, or removes it if it has nothing to show or to reopen. */
	close(changes: Partial<SessionRecord>): void {
		const record = this.#lastWrite?.record;
		this.#lastWrite = undefined;
		if (!record) return;
		const path = getRecordPath(this.#directory, record);
		const hasHistory =
			record.log.length > 0 || record.launch || record.spans.some(({ activity }) => activity !== "idle");
		if (hasHistory) writeRecordFile(path, { ...record, ...changes, updatedAt: Date.now() });
		else rmSync(path, { force: true });
	}
}
