// Shows a toast: on omp's screen, on stderr, or in an ACP editor's conversation.

import { getEventTraits } from "../../episode/event-traits";
import type { LogEntry } from "../../episode/log-event";
import { formatLogEntry } from "../../presentation/wording";
import { ENTRY_TYPE } from "../../store/session-entry";
import { isEligibleForCompaction } from "../omp/compaction";
import type { Host } from "../omp/host";
import { writeToOmpLog } from "../omp/logger";

/** The provider's prompt cache expires during a wait, so the resume pays for the whole context. */
const LARGE_CONTEXT_TOKENS = 100_000;

export function showToast({ pi, ctx }: Host, text: string, level: "info" | "warning"): void {
	const content = `Auto-resume: ${text}`;
	// An ACP editor gets no toast, so it is sent a message that is displayed and excluded from the model's context.
	if (ctx.agent?.id.startsWith("acp:"))
		pi.sendMessage({ customType: ENTRY_TYPE, content, display: true, excludeFromContext: true });
	else if (ctx.hasUI) ctx.ui.notify(content, level);
	else process.stderr.write(`${content}\n`);
}

function describeResumeCost(host: Host, { decision, subagent }: LogEntry): string {
	const tokens = decision.code === "blocked" && !subagent ? (host.ctx.getContextUsage()?.tokens ?? 0) : 0;
	const size = `about ${Math.round(tokens / 1000)}K tokens`;
	if (isEligibleForCompaction(host, tokens))
		return ` The context is ${size}. If the prompt cache expires, omp can compact it before the resume.`;
	return tokens > LARGE_CONTEXT_TOKENS ? ` The resume will re-read ${size}.` : "";
}

/** `messageNote` describes a resume message that the repository set. It is added to the toast of a wait. */
export function showLogEntry(host: Host, entry: LogEntry, messageNote?: string): void {
	const { toast, notification } = getEventTraits(entry.decision);
	const text = formatLogEntry(entry, Date.now());
	const note =
		messageNote && (notification === "blocked" || entry.decision.code === "offered") ? ` ${messageNote}` : "";
	if (toast) showToast(host, text + describeResumeCost(host, entry) + note, toast);
	writeToOmpLog(host, entry);
}
