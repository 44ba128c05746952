// A session record: what one omp process publishes about one session, as sessions/<session id>.<process key>.json.

import { join } from "node:path";
import type { InferOutput } from "valibot";
import type { WaitView } from "../episode/view";
import { writePrivateFile } from "./files";
import { type Format, parseStored, readStored, timestampSchema } from "./format";
import {
	blockSummarySchema,
	deferralReasonSchema,
	logEntrySchema,
	logEntrySchemaV1,
	migrateLogEntry,
} from "./log-entry";
import { formatRecordFile } from "./record-layout";
import { accountSchema, serializeAccount } from "./usage-file";
import { v } from "./valibot";

/** How the companion command started the session. */
export const launchSchema = v.object({
	name: v.string(),
	/** From the config as it was then. */
	args: v.array(v.string()),
	/** Given to this session alone, after `work --`. */
	extra: v.array(v.string()),
	/** The backlog task that the session runs. */
	taskId: v.optional(v.number()),
	/** Identifies the supervisor in its pane. Absent for a launch by an earlier release. */
	id: v.optional(v.string()),
});

/** How to start omp the same way again. */
const commandLine = v.object({
	/** omp's flags, less prompts, secrets, our own one-time flags and those that choose a session. */
	args: v.array(v.string()),
	/** The names of the flags that were left out as secrets. */
	secrets: v.array(v.string()),
	/** The mode that it last had, which may differ from its flags. */
	approvalMode: v.nullable(v.string()),
});

const waitView = v.object({
	/** Null while the usage report is being read. */
	stop: v.nullable(blockSummarySchema),
	stage: v.picklist([
		"checking",
		"waiting",
		"latest",
		"retrying",
		"ompWaits",
		"trying",
		"offered",
		"credential",
		...deferralReasonSchema.options,
	]),
	/** When the next try is due, where that is known. */
	dueAt: v.nullable(timestampSchema),
	/** How many subagents the wait belongs to. 0 for the main agent's own. */
	subagents: v.number(),
});

/** `stopped` is a time for which no omp had the session. */
const activity = v.picklist(["working", "idle", "waiting", "asking", "stopped"]);

const unchangedFields = {
	id: v.string(),
	/** Names the process and its socket. Unlike a pid, it is never reused. */
	key: v.pipe(v.string(), v.regex(/^\w+$/)),
	pid: v.number(),
	name: v.string(),
	cwd: v.string(),
	file: v.nullable(v.string()),
	model: v.nullable(v.string()),
	/** omp's `ctx.mode`, or "acp". */
	mode: v.string(),
	tmux: v.nullable(v.object({ socket: v.string(), pane: v.string() })),
	launch: v.nullable(launchSchema),
	/** While a session works or waits, this moves at least once a minute or turn, so it tells when a killed omp died. */
	updatedAt: timestampSchema,
	/** Set by `cancel` where the session's socket does not answer. Its omp honours that, at once or when reopened. */
	cancelled: v.optional(v.boolean()),
	/** Each change of activity in the last day. The last is the present one, or what it was when omp ended. */
	spans: v.array(v.object({ from: timestampSchema, activity })),
};

const sessionRecord = v.object({
	version: v.literal(3),
	...unchangedFields,
	/** Null where omp's flags are unknown. */
	commandLine: v.nullable(commandLine),
	/**
	 * Why the process left this session: the `user` exited or stopped it, `down` ended it, omp moved to another session,
	 * or it `exit`ed for any other reason, such as a signal. Null while it runs, and after a kill.
	 */
	endedBy: v.nullable(v.picklist(["user", "down", "switch", "exit"])),
	wait: v.nullable(waitView),
	/** The line that tells how the last run ended, or what is being asked. Null while it works or waits. */
	outcome: v.nullable(logEntrySchema),
	/** Set while the run is stalled: the `stalled` entry, and when the run last progressed. */
	stall: v.optional(v.object({ entry: logEntrySchema, since: timestampSchema })),
	/** The start of each message that is queued, with us or with omp. */
	queued: v.array(v.string()),
	log: v.array(logEntrySchema),
	/** Each account's utilization, from the headers of the provider's latest response. */
	meters: v.array(accountSchema),
});

export type SessionRecord = InferOutput<typeof sessionRecord>;
export type Launch = InferOutput<typeof launchSchema>;
export type CommandLine = InferOutput<typeof commandLine>;
export type Activity = InferOutput<typeof activity>;

const waitVersion1 = v.object({ limit: v.string(), resumeAt: v.nullable(timestampSchema), status: v.string() });

const STAGES_IN_VERSION_1: [string, WaitView["stage"]][] = [
	["checking", "checking"],
	["not resumed", "offered"],
	["omp retries", "ompWaits"],
	["once omp is idle", "busy"],
	["while you type", "typing"],
	["trying again", "retrying"],
	["at the latest", "latest"],
];

function migrateWait({ limit, resumeAt, status }: InferOutput<typeof waitVersion1>): WaitView {
	const stage = STAGES_IN_VERSION_1.find(([words]) => status.includes(words))?.[1];
	return {
		stop: { cause: limit.endsWith(" pause") ? "pause" : "limit", label: limit.replace(/ (limit|pause)$/, "") },
		stage: stage ?? (resumeAt === null ? "trying" : "waiting"),
		dueAt: resumeAt,
		subagents: status.includes("subagent") ? Number.parseInt(status, 10) || 1 : 0,
	};
}

const version1 = v.pipe(
	v.object({
		...unchangedFields,
		closed: v.boolean(),
		wait: v.nullable(waitVersion1),
		log: v.array(logEntrySchemaV1),
		meters: v.optional(accountSchema),
	}),
	v.transform(
		({ closed, wait, log, meters, ...unchanged }): SessionRecord => ({
			...unchanged,
			version: 3,
			commandLine: null,
			endedBy: closed ? "exit" : null,
			wait: wait && migrateWait(wait),
			outcome: null,
			queued: [],
			log: log.map(migrateLogEntry),
			meters: meters ? [meters] : [],
		}),
	),
);

/** Version 3 only adds log events and optional fields. */
const version2 = v.pipe(
	v.object({ ...sessionRecord.entries, version: v.literal(2) }),
	v.transform((record): SessionRecord => ({ ...record, version: 3 })),
);

const SESSION_RECORD: Format<SessionRecord> = { 1: version1, 2: version2, 3: sessionRecord };

/** The variable that carries a `Launch` to omp. */
export const LAUNCH_ENV = "OMP_AUTO_RESUME_LAUNCH";

export const getRecordsDirectory = (dir: string): string => join(dir, "sessions");
export const getSocketPath = (dir: string, key: string): string => join(getRecordsDirectory(dir), `${key}.sock`);
export const getRecordPrefix = (id: string): string => `${encodeURIComponent(id)}.`;
export const readRecord = (path: string) => readStored(SESSION_RECORD, path);

export const parseRecord = (json: unknown) => parseStored(SESSION_RECORD, json);
export const serializeRecord = (record: SessionRecord) => ({ ...record, meters: record.meters.map(serializeAccount) });

export function writeRecordFile(path: string, record: SessionRecord): void {
	writePrivateFile(path, formatRecordFile(serializeRecord(record)));
}

export function getRecordPath(dir: string, { id, key }: Pick<SessionRecord, "id" | "key">): string {
	return join(getRecordsDirectory(dir), `${getRecordPrefix(id)}${key}.json`);
}
