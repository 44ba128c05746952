// Tracks the dialogs in which an agent waits for user input, and relays the user's answer to an approval.

import type {
	PlanReviewResolvedEvent,
	ToolApprovalRequestedEvent,
	ToolApprovalResolvedEvent,
	ToolExecutionStartEvent,
} from "@oh-my-pi/pi-coding-agent";
import { withTimeout } from "../../async";
import type { ApprovalAnswer } from "../../episode/state";
import type { Dialog } from "../../session/dialog";
import type { AgentEvent } from "../../session/events";
import { SECOND } from "../../time";
import type { Host } from "../omp/host";
import { createApprovalDialog, createPlanDialog, createQuestionDialog } from "./create-dialog";

/** Shorter than the 30 s that omp allows a handler. */
const STEER_TIMEOUT_MS = 20 * SECOND;
/** omp has no choice that rejects a plan, and `refine` requires feedback. */
const DEFAULT_PLAN_FEEDBACK = "I do not approve this plan. Do not implement it. Ask me what should change.";

interface TrackedDialog {
	dialog: Dialog;
	/** An approval that was found by `refresh`, so that no event will report its end. */
	isPolled?: boolean;
	/** Its answer has been reported, and omp has yet to close it. */
	isAnswered?: boolean;
}

export class DialogTracker {
	/** Keyed by omp's id of the tool call, approval or plan review. */
	readonly #dialogs = new Map<string, TrackedDialog>();
	/** An open dialog of any kind, reported only if no other is. */
	#unidentifiedDialog?: Dialog;
	#reportedIds: string[] = [];
	/** Settles once omp has queued every steering message that was passed to it. */
	#pendingSteering: Promise<unknown> = Promise.resolve();

	constructor(
		private readonly host: Host,
		private readonly emit: (event: AgentEvent) => void,
	) {}

	get isOpen(): boolean {
		return this.#reportedIds.length > 0;
	}

	trackSteering(queued: Promise<unknown>): void {
		this.#pendingSteering = Promise.allSettled([this.#pendingSteering, queued]).then(() => undefined);
	}

	handleToolStart({ toolName, toolCallId, args }: ToolExecutionStartEvent): void {
		if (toolName !== "ask") return;
		this.#dialogs.set(toolCallId, { dialog: createQuestionDialog(this.host, toolCallId, args) });
		this.#reportChange();
	}

	/**
	 * omp opens the dialog after this handler, and denies the call for any steering message that is queued from then on.
	 * So the handler waits for the messages that are already on their way.
	 */
	async handleApprovalRequest(event: ToolApprovalRequestedEvent): Promise<void> {
		this.#dialogs.set(event.approvalId, { dialog: createApprovalDialog(event) });
		this.#reportChange();
		await withTimeout(STEER_TIMEOUT_MS, this.#pendingSteering);
	}

	async handleApprovalEnd({ approvalId, approved }: ToolApprovalResolvedEvent): Promise<void> {
		this.#reportAnswer(approvalId, approved);
		// omp's dialog watches for steering until its pending microtasks have run, and would deny the batch's next call.
		await Bun.sleep(1);
		this.close(approvalId);
		// The held messages have now been released, and belong in the request that follows this call.
		await withTimeout(STEER_TIMEOUT_MS, this.#pendingSteering);
	}

	handlePlanReviewEnd({ reviewId, choice }: PlanReviewResolvedEvent): void {
		this.#reportAnswer(reviewId, choice !== undefined && choice !== "refine");
		this.close(reviewId);
	}

	handleDialogChange(what: "redeem" | "dialog" | undefined): void {
		this.#unidentifiedDialog =
			what && (this.#unidentifiedDialog ?? { id: what, what, blocks: [], isAnswerable: false });
		this.refresh();
	}

	close(ompId: string): void {
		if (!this.#dialogs.delete(ompId)) return;
		this.#unidentifiedDialog = undefined;
		this.#reportChange();
	}

	/** Reads the open plan review with its current text, and the approvals that opened while we had no handler. */
	refresh(): void {
		const { host } = this;
		const approvals = host.ctx.getPendingToolApprovals();
		for (const [ompId, { isPolled }] of this.#dialogs) {
			if (isPolled && !approvals.some(({ approvalId }) => approvalId === ompId)) this.#dialogs.delete(ompId);
		}
		for (const approval of approvals.filter(({ approvalId }) => !this.#dialogs.has(approvalId))) {
			this.#dialogs.set(approval.approvalId, { dialog: createApprovalDialog(approval), isPolled: true });
		}
		const review = host.ctx.getPendingPlanReview();
		if (review && !this.#dialogs.get(review.reviewId)?.isAnswered) {
			this.#dialogs.set(review.reviewId, { dialog: createPlanDialog(host, review) });
		}
		this.#reportChange();
	}

	answerApproval(commandId: string, answer: ApprovalAnswer): void {
		this.refresh();
		const [ompId, tracked] = this.#dialogs.entries().find(([, { dialog }]) => dialog.id === answer.approvalId) ?? [];
		const isAccepted =
			ompId !== undefined &&
			(tracked?.dialog.what === "plan" ? this.#answerPlan(ompId, answer) : this.#answerToolCall(ompId, answer));
		if (isAccepted) this.#reportAnswer(ompId, answer.isApproved, commandId);
		else this.emit({ type: "answerRejected", commandId });
	}

	/** `once` grants nothing beyond this call. */
	#answerToolCall(approvalId: string, { isApproved, reason }: ApprovalAnswer): boolean {
		return this.host.ctx.resolveToolApproval(approvalId, isApproved ? "once" : "deny", { reason });
	}

	/** `execute` would move to a new session. omp disables `keep` if the context is too full. */
	#answerPlan(reviewId: string, { isApproved, reason }: ApprovalAnswer): boolean {
		const { ctx } = this.host;
		if (isApproved) return ctx.resolvePlanReview(reviewId, "keep") || ctx.resolvePlanReview(reviewId, "compact");
		return ctx.resolvePlanReview(reviewId, "refine", { feedback: reason?.trim() || DEFAULT_PLAN_FEEDBACK });
	}

	#reportAnswer(ompId: string, isApproved: boolean, commandId?: string): void {
		const tracked = this.#dialogs.get(ompId);
		if (!tracked || tracked.isAnswered) return;
		tracked.isAnswered = true;
		const what = tracked.dialog.what === "plan" ? "plan" : "approval";
		this.emit({ type: "approvalAnswered", what, text: tracked.dialog.summary, isApproved, commandId });
	}

	#reportChange(): void {
		const identified = [...this.#dialogs.values()].map(({ dialog }) => dialog);
		const dialogs = identified.length === 0 && this.#unidentifiedDialog ? [this.#unidentifiedDialog] : identified;
		const ids = dialogs.map(({ id }) => id);
		if (Bun.deepEquals(ids, this.#reportedIds)) return;
		this.#reportedIds = ids;
		this.emit({ type: "dialogsChanged", dialogs });
	}
}
