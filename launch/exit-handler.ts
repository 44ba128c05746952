// The process that the supervisor runs after omp has exited with an error. It reads an `ExitReport` from stdin, records
// a crash, prints an `ExitDecision` on one line, and then sends the notification.

import { existsSync } from "node:fs";
import { getEventTraits } from "../episode/event-traits";
import type { LogEventOf } from "../episode/log-event";
import { getErrorMessage } from "../errors";
import { formatExitCode } from "../presentation/exit-code";
import { formatEvent } from "../presentation/wording";
import { isLive, type ListedSession, readSessions } from "../registry/list";
import { getDataDirectory } from "../registry/omp-directories";
import { UNTRUSTED } from "../registry/restore-policy";
import { formatResumeCommand, isSaved } from "../registry/resume-command";
import { truncateLine } from "../text";
import { formatTime } from "../time";
import { Config, type Repository } from "./config";
import { addCrash, isCrash, isCrashLimitReached } from "./crash-policy";
import { readSettingsOrDefaults } from "./plugin-settings";
import { getRestoreSpec, planReplacement, planRestore } from "./restore";
import { sendNotification } from "./send-notification";
import { createOmpProcessSpec, type LaunchSpec } from "./start";
import type { ExitDecision, ExitReport } from "./supervisor-protocol";
import { updateRecord } from "./update-record";

type CrashEvent = LogEventOf<"crashed">;

/** An invalid config must not prevent a restart: the recorded flags then apply. */
function readRepositories(): Repository[] {
	try {
		return new Config().repositories;
	} catch {
		return [];
	}
}

function planRecovery(
	session: ListedSession,
	crashTimes: number[],
): { action: CrashEvent["action"]; spec?: LaunchSpec } {
	const isUntrusted = session.commandLine?.args.includes(UNTRUSTED) !== false;
	if (!readSettingsOrDefaults(isUntrusted ? undefined : session.cwd).restartOnCrash) return { action: "off" };
	if (isCrashLimitReached(crashTimes)) return { action: "tooOften" };
	if (!existsSync(session.cwd) || !Bun.which("omp")) return { action: "notReopenable" };
	if (!isSaved(session)) {
		const spec = planReplacement(session, readRepositories());
		return { action: spec ? "replaced" : "notReopenable", spec };
	}
	const plan = planRestore(session, readRepositories());
	return "flags" in plan ? { action: "reopened", spec: getRestoreSpec(plan) } : { action: "notReopenable" };
}

/** Writes the crash into the record. `updatedAt` becomes the time of death, which every view reads from there. */
function recordCrash(session: ListedSession, decision: CrashEvent, at: number): void {
	try {
		updateRecord(session, record => ({
			...record,
			updatedAt: at,
			log: [...record.log, { at, decision }],
		}));
	} catch (error) {
		console.error(`Could not record the crash in ${getDataDirectory()}: ${getErrorMessage(error)}`);
	}
}

function formatLastScreen(session: ListedSession, summary: string, now: number): string {
	const lines = [
		`${formatTime(now, now)}  ${summary}`,
		"Nothing runs in this pane now. omp's last screen is in the scrollback.",
		`To ${isSaved(session) ? "reopen the session" : "start again"}: ${formatResumeCommand(session)}`,
	];
	return lines.map(line => line.replace(/\p{Cc}/gu, " ")).join("\n");
}

async function findSession(launchId: string): Promise<ListedSession | undefined> {
	const { all } = await readSessions();
	const candidates = all.filter(session => session.launch?.id === launchId && session.endedBy !== "switch");
	// A live one was started from inside this omp, and has inherited its launch variable.
	return candidates.filter(session => !isLive(session)).sort((a, b) => b.updatedAt - a.updatedAt)[0];
}

const printDecision = (decision: ExitDecision) => Bun.write(Bun.stdout, `${JSON.stringify(decision)}\n`);

async function handleExit(report: ExitReport): Promise<unknown> {
	const now = Date.now();
	const { exitCode } = report;
	const session = await findSession(report.launchId);
	// omp failed before it opened a session, so its own error stays on the screen.
	if (!session) return printDecision({ crashTimes: [] });
	if (!isCrash(report, session.endedBy)) {
		return printDecision({
			crashTimes: [],
			message: formatLastScreen(session, `omp was stopped (${formatExitCode(exitCode)}).`, now),
		});
	}

	const crashTimes = addCrash(report.crashTimes, now);
	const { action, spec } = planRecovery(session, crashTimes);
	const event: CrashEvent = { code: "crashed", exitCode, action };
	const text = formatEvent(event, now);
	recordCrash(session, event, Math.max(now, session.updatedAt));
	await printDecision(
		spec
			? { crashTimes, message: text, restart: createOmpProcessSpec(spec, report.launchId) }
			: { crashTimes, message: formatLastScreen(session, text, now) },
	);
	const kind = getEventTraits(event).notification ?? "failed";
	return sendNotification({
		kind,
		text,
		publicText: text,
		sessionName: truncateLine(session.name),
		sessionId: session.id,
	});
}

delete process.env.BUN_BE_BUN;
await handleExit(await Bun.stdin.json());
