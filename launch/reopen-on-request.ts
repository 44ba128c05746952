// The dashboard's Continue, Retry and Reopen: reopens one session in tmux, even one that `up` would leave alone.

import { controlSession } from "../registry/control";
import { isLive, type ListedSession } from "../registry/list";
import { getOfferReason } from "../registry/restore-policy";
import { formatOmpCommand, isSaved } from "../registry/resume-command";
import type { CommandResult } from "../session/command";
import { Config } from "./config";
import { removeFlags } from "./flags";
import { getUniqueLaunchName, planRestore, type RestorePlan, reopenSession } from "./restore";

const HEADLESS_SWITCHES = ["-p", "--print", "--print-thoughts", "--no-ui", "--wait-async"];
const HEADLESS_VALUE_FLAGS = ["--mode", "--output-schema", "--output-schema-mode"];

/** Returns `session` as if it had run in a terminal, with the same permissions or narrower ones. */
export function toTerminalSession(session: ListedSession): ListedSession {
	const { mode, commandLine } = session;
	if (mode === "tui" || !commandLine) return session;
	const args = removeFlags(commandLine.args, HEADLESS_SWITCHES, HEADLESS_VALUE_FLAGS);
	// Over ACP the default mode reads yolo, although the editor is asked to approve tool calls.
	const approvalMode = mode === "acp" && commandLine.approvalMode === "yolo" ? "always-ask" : commandLine.approvalMode;
	return { ...session, mode: "tui", commandLine: { ...commandLine, args, approvalMode } };
}

/** Reopens the plan's session, under another name if a different session has the pane with its own. */
async function reopenInOwnPane(plan: RestorePlan, mode?: "offer"): ReturnType<typeof reopenSession> {
	const result = await reopenSession(plan, mode);
	if (result.session.id === plan.session.id) return result;
	return reopenSession({ ...plan, launch: { ...plan.launch, name: getUniqueLaunchName(plan) } }, mode);
}

/** Reopens a session whose omp has exited. With `resume` its work continues, and otherwise no work starts. */
export async function reopenOnRequest(session: ListedSession, { resume }: { resume: boolean }): Promise<CommandResult> {
	if (isLive(session)) return { ok: true, text: "It is already running." };
	if (!isSaved(session)) {
		return { ok: false, text: `Its conversation was not saved. To start again: ${formatOmpCommand(session)}` };
	}
	const plan = planRestore(toTerminalSession(session), new Config().repositories);
	if ("advice" in plan) return { ok: false, text: `Not reopened: ${plan.advice}` };

	const resumesItself =
		resume && session.state === "stopped" && session.mode === "tui" && !getOfferReason(session, Date.now());
	const { session: reopened, text, started } = await reopenInOwnPane(plan, resumesItself ? undefined : "offer");
	if (!started) return { ok: true, text: "It is already running." };
	if (resumesItself) return { ok: true, text: `It was ${text}.` };
	if (!resume) return { ok: true, text: "Reopened. No work was started." };
	const result = await controlSession(
		reopened,
		reopened.wait ? { type: "resume" } : { type: "send", text: "continue" },
	);
	return { ok: result.ok, text: `Reopened. ${result.text}` };
}
