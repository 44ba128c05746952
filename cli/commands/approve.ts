// `approve` and `deny`.

import { confirm } from "@clack/prompts";
import { UserError } from "../../errors";
import { createCommandResult } from "../../presentation/command-result";
import { MESSAGE_HINTS } from "../../presentation/dialog";
import { controlSession } from "../../registry/control";
import { readOpenDialogs } from "../../registry/dialogs";
import { NO_HISTORY } from "../../registry/history-selectors";
import { readSessions } from "../../registry/list";
import { isApproval, type OpenDialog } from "../../session/dialog";
import { awaitUserInput, hasTerminal } from "../ask";
import { formatDialogLines } from "../dialog-lines";
import { findSession } from "../find-session";
import { escapeControls, printLine, printResult } from "../output";

interface AnswerOptions {
	id?: string;
	reason?: string;
	dryRun?: boolean;
}

/** Awaits the write, since an exit would truncate a long call in a pipe. */
async function printApproval(approval: OpenDialog): Promise<void> {
	const lines = [...formatDialogLines(approval, ""), `Id: ${escapeControls(approval.id)}`];
	await Bun.write(Bun.stdout, `${lines.join("\n")}\n`);
}

/** Returns the approvals that the command applies to, with the one to answer first. Throws if there is none. */
function selectApprovals(dialogs: OpenDialog[], id: string | undefined): [OpenDialog, ...OpenDialog[]] {
	const [first, ...others] = dialogs
		.filter(dialog => isApproval(dialog) && (id === undefined || dialog.id === id))
		.toSorted((a, b) => Number(b.isAnswerable) - Number(a.isAnswerable));
	if (first) return [first, ...others];
	if (id !== undefined) throw new UserError(createCommandResult({ kind: "approvalClosed" }, Date.now()).text);
	const hint = dialogs[0] ? ` Another dialog is. ${MESSAGE_HINTS[dialogs[0].what]}` : "";
	throw new UserError(`No approval or plan review is open.${hint}`);
}

async function confirmAnswer(isApproved: boolean, { what }: OpenDialog): Promise<void> {
	const message = `${isApproved ? "Approve" : "Deny"} this ${what === "plan" ? "plan" : "call"}?`;
	if (!(await awaitUserInput(confirm({ message, initialValue: false })))) throw new UserError("Nothing was answered.");
}

export async function runAnswer(isApproved: boolean, query: string, options: AnswerOptions): Promise<void> {
	const session = findSession((await readSessions(NO_HISTORY)).all, query);
	const [approval, ...others] = selectApprovals(await readOpenDialogs(session), options.id);
	if (options.dryRun) {
		for (const dialog of [approval, ...others]) await printApproval(dialog);
		return;
	}
	await printApproval(approval);
	if (approval.isAnswerable && hasTerminal()) await confirmAnswer(isApproved, approval);
	const answer = { approvalId: approval.id, isApproved, reason: options.reason };
	const { ok, text } = await controlSession(session, { type: "answerApproval", ...answer });
	printResult(session.name, ok, text);
	if (ok && others.length > 0) printLine(`${others.length} more still open. Run the command again for the next.`);
}
