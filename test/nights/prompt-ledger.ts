// Checks promise 6 for one session: each accepted prompt runs once and whole, or is reported as dropped.

export class PromptLedger {
	/** The prompts that have neither run nor been reported as dropped, oldest first. */
	outstanding = [];
	deliveredCount = 0;
	#acceptedCount = 0;

	constructor(private readonly reportViolation) {}

	/** Returns the unique text of a new prompt. `type` is the command: "send" or "queue". */
	accept(type) {
		const text = `${type} ${this.#acceptedCount++}\nwith a second line`;
		this.outstanding.push({ type, text });
		return text;
	}

	onDelivered(text) {
		const nextQueued = this.outstanding.find(({ type, isOffered }) => type === "queue" && !isOffered);
		const prompt = this.#remove(text, "ran a prompt twice, in part, or after reporting it as dropped");
		if (prompt?.type === "queue" && prompt !== nextQueued) this.reportViolation("ran a queued prompt out of order");
		if (prompt?.isOffered) this.reportViolation("ran an offered prompt without the user's command");
		this.deliveredCount++;
	}

	onOffered(texts = this.outstanding.map(({ text }) => text)) {
		for (const prompt of this.outstanding) prompt.isOffered ||= texts.includes(prompt.text);
	}

	onOfferAccepted() {
		for (const prompt of this.outstanding) prompt.isOffered = false;
	}

	onDropped(texts) {
		for (const text of texts) this.#remove(text, "reported a prompt as dropped twice, or after it ran");
	}

	#remove(text, violation) {
		const prompt = this.outstanding.find(other => other.text === text);
		if (!prompt) this.reportViolation(violation);
		this.outstanding = this.outstanding.filter(other => other !== prompt);
		return prompt;
	}
}
