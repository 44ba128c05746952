// Creates the `Dialog` for a tool approval, a plan review or a question.

import { readFileSync } from "node:fs";
import type { PlanReviewRequestedEvent, ToolApprovalRequestedEvent } from "@oh-my-pi/pi-coding-agent";
import type { Dialog, DialogBlock } from "../../session/dialog";
import { truncateLine } from "../../text";
import { createCallBlocks, createQuestionBlocks, resolvePlanPath } from "../omp/dialog-content";
import { type Host, runOrLogError } from "../omp/host";

export function createApprovalDialog(event: ToolApprovalRequestedEvent): Dialog {
	const { approvalId: id, prompt, answerable: isAnswerable } = event;
	return { id, what: "approval", summary: truncateLine(prompt.compact), blocks: createCallBlocks(event), isAnswerable };
}

/**
 * omp executes the plan as it is when approved, so the id includes a hash of the file's current text. If the file is
 * unreadable, the review can be answered only in omp.
 */
export function createPlanDialog(host: Host, review: PlanReviewRequestedEvent): Dialog {
	const currentText = runOrLogError(host, "read the plan", () => {
		const path = resolvePlanPath(host, review.planFilePath);
		return path && readFileSync(path, "utf8");
	});
	const text = currentText ?? review.planContent;
	return {
		id: `${review.reviewId}-${Bun.SHA256.hash(text, "hex").slice(0, 16)}`,
		what: "plan",
		summary: truncateLine(review.title),
		blocks: [
			{ kind: "heading", text: `Plan: ${review.title}` },
			{ kind: "code", text },
		],
		isAnswerable: currentText !== undefined,
	};
}

function getBlockText(block: DialogBlock): string {
	if (block.kind === "choice") return block.options.map(({ label }) => label).join(" / ");
	return block.kind === "input" ? block.label : block.text;
}

export function createQuestionDialog(host: Host, id: string, args: unknown): Dialog {
	const blocks = runOrLogError(host, "read a question", () => createQuestionBlocks(host, args)) ?? [];
	const summary = truncateLine(blocks.map(getBlockText).join(" "));
	return { id, what: "question", summary, blocks, isAnswerable: false };
}
