// The session's journal: our entries in omp's session file. They hold the snapshot, the prompt queue and the log.

import { existsSync, rmSync, writeFileSync } from "node:fs";
import type { SessionEntry as OmpEntry } from "@oh-my-pi/pi-coding-agent";
import type { LogEntry } from "../episode/log-event";
import type { PromptChanges } from "../session/events";
import { EMPTY_SESSION_SNAPSHOT } from "../session/persistence";
import { isSameText } from "../session/prompt-queue";
import type { Prompt, SessionSnapshot } from "../session/state";
import { type ParseError, parseStored } from "../store/format";
import { readEntriesFromEnd } from "../store/omp-session-file";
import { ENTRY_TYPE, SESSION_ENTRY, type SessionEntry, serializePromptChanges } from "../store/session-entry";
import { assertSessionSaved } from "./omp/agent-session";
import { type Host, runOrLogError, withLockSync } from "./omp/host";
import type { SaveResult } from "./session-runtime";
import { getMessagePattern, hasEntrySinceLastResponse, type SessionManager } from "./transcript";

export interface Journal {
	snapshot: SessionSnapshot;
	/** The prompts on the active branch that have not reached the conversation. */
	prompts: Prompt[];
	/** The same for other branches. */
	otherBranchPrompts: Prompt[];
	/** Every prompt that was ever accepted. */
	acceptedPrompts: Prompt[];
	log: LogEntry[];
	/** The companion command cancelled the session while no omp had it open. */
	isCancelled: boolean;
	/** A write failed, so the entries may be older than what has happened. */
	isIncomplete: boolean;
	/** Why the newest entry is unreadable, if it is. Any wait in it is lost. */
	parseError?: ParseError;
}

const MAX_SEARCH_BYTES = 4_000_000;

const isJournalEntry = (entry: { type: string; customType?: string }): boolean =>
	entry.type === "custom" && entry.customType === ENTRY_TYPE;
const parseEntry = (entry: object) => parseStored(SESSION_ENTRY, (entry as { data?: unknown }).data);

/** An empty file, because that can still be created on a full disk. */
const getIncompleteMarkerPath = (sessionFile: string): string => `${sessionFile}.auto-resume-unsaved`;

/** Replays the changes to the prompt queue. A sent prompt is delivered once a message with its text follows. */
function replayPrompts(sessions: SessionManager, entries: OmpEntry[], journalEntries: Map<string, SessionEntry>) {
	const accepted = new Map<string, Prompt>();
	const pending = new Map<string, { prompt: Prompt; entryId: string; isSent: boolean }>();
	for (const entry of entries) {
		const changes = journalEntries.get(entry.id)?.prompts;
		if (changes?.cleared) pending.clear();
		for (const { id, chunks, isGoal } of changes?.added ?? []) {
			const prompt: Prompt = { id, text: chunks.join(""), mode: "followUp", isGoal };
			accepted.set(id, prompt);
			pending.set(id, { prompt, entryId: entry.id, isSent: false });
		}
		for (const id of changes?.sent ?? []) {
			const item = pending.get(id);
			if (item) item.isSent = true;
		}
		for (const id of changes?.removed ?? []) pending.delete(id);
		if (pending.size === 0 || entry.type !== "message" || entry.message.role !== "user") continue;
		const text = getMessagePattern(entry.message);
		const delivered = pending.values().find(({ prompt, isSent }) => isSent && isSameText(prompt.text, text));
		if (delivered) pending.delete(delivered.prompt.id);
	}
	const branchIds = new Set(pending.size > 0 ? sessions.getBranch().map(({ id }) => id) : []);
	// A prompt that omp had been given was due before those that were only queued.
	const orderedItems = [...pending.values()].sort((a, b) => Number(b.isSent) - Number(a.isSent));
	const selectPrompts = (isOnBranch: boolean) =>
		orderedItems
			.filter(({ entryId }) => branchIds.has(entryId) === isOnBranch)
			.map(({ prompt, isSent }): Prompt => (isSent ? { ...prompt, mode: "steer" } : prompt));
	return {
		prompts: selectPrompts(true),
		otherBranchPrompts: selectPrompts(false),
		acceptedPrompts: [...accepted.values()],
	};
}

/** Only the newest snapshot of the whole session can hold a wait, so that moving back along a branch restores none. */
export function readJournal(sessions: SessionManager): Journal {
	const entries = sessions.getEntries();
	const parsedEntries = entries.filter(isJournalEntry).map(entry => ({ id: entry.id, parsed: parseEntry(entry) }));
	// A fork copies the entries, but not what they hold.
	const ownEntries = parsedEntries.flatMap(({ id, parsed }) =>
		parsed.kind === "ok" && parsed.value.session === sessions.getSessionId() ? { id, ...parsed.value } : [],
	);
	const newest = parsedEntries.at(-1)?.parsed;
	const parseError = newest?.kind === "ok" ? undefined : newest;
	const last = parseError ? undefined : ownEntries.findLast(({ state }) => state);
	const isWaitValid = last !== undefined && hasEntrySinceLastResponse(sessions, ({ id }) => id === last.id);
	const snapshot = last?.state ?? EMPTY_SESSION_SNAPSHOT;
	const file = sessions.getSessionFile();
	return {
		snapshot: isWaitValid ? snapshot : { ...snapshot, wait: null },
		...replayPrompts(sessions, parseError ? [] : entries, new Map(ownEntries.map(entry => [entry.id, entry]))),
		log: ownEntries.flatMap(({ line }) => line ?? []),
		isCancelled: ownEntries.findLast(entry => entry.state || entry.prompts || entry.cancelled)?.cancelled === true,
		isIncomplete: file !== undefined && existsSync(getIncompleteMarkerPath(file)),
		parseError,
	};
}

/** Whether another process with this session open has run, resumed or ended the work since our last message. */
function isTakenOver(sessions: SessionManager, file: string): boolean {
	for (const entry of readEntriesFromEnd(file, MAX_SEARCH_BYTES)) {
		const isKnown = entry.id !== undefined && sessions.getEntry(entry.id) !== undefined;
		if (entry.type === "message") return !isKnown;
		const parsed = !isKnown && isJournalEntry(entry) ? parseEntry(entry) : undefined;
		if (parsed?.kind !== "ok") continue;
		const { state, prompts, cancelled } = parsed.value;
		if (state && (state.wait === null || state.wait.stage === "trying")) return true;
		if (cancelled || prompts?.sent?.length || prompts?.removed?.length) return true;
	}
	return false;
}

function appendEntry(host: Host, entry: SessionEntry): SaveResult {
	const file = host.ctx.sessionManager.getSessionFile();
	const isSaved = runOrLogError(host, "save the session", () => {
		host.pi.appendEntry(ENTRY_TYPE, entry);
		assertSessionSaved(host);
		return true;
	});
	runOrLogError(host, "mark the session file", () => {
		// After a failure omp rewrites the whole file, so one successful write makes it complete again.
		if (file && isSaved) rmSync(getIncompleteMarkerPath(file), { force: true });
		else if (file) writeFileSync(getIncompleteMarkerPath(file), "", { mode: 0o600 });
	});
	return isSaved ? "saved" : "failed";
}

/**
 * omp writes the entry before it returns. Nothing is written once another process has continued the session: our entry
 * would become the leaf, and hide that work.
 */
export function appendToJournal(
	host: Host,
	{ snapshot, prompts, line }: { snapshot?: SessionSnapshot; prompts?: PromptChanges; line?: LogEntry },
): SaveResult {
	const { sessionManager: sessions } = host.ctx;
	const file = sessions.getSessionFile();
	const session = sessions.getSessionId();
	const append = () =>
		appendEntry(host, {
			version: 3,
			session,
			line,
			state: snapshot,
			prompts: prompts && serializePromptChanges(prompts),
		});
	if (!file || !existsSync(file)) return append();
	const appendUnlessTakenOver = () =>
		withLockSync(host, `${file}.auto-resume`, () => (isTakenOver(sessions, file) ? "takenOver" : append()));
	return runOrLogError(host, "check the session file", appendUnlessTakenOver) ?? append();
}
