// Tracks the time of the user's last input to this omp.

import type { Host } from "../omp/host";

export class Keyboard {
	submittedAt?: number;
	#lastKeyAt?: number;
	#lastSeenAt = Date.now();
	#unsubscribe?: () => void;

	constructor(private readonly host: Host) {}

	/** Clamped to now, since a clock rollback leaves it in the future. */
	get lastKeyAt(): number | undefined {
		this.#lastKeyAt &&= Math.min(this.#lastKeyAt, Date.now());
		return this.#lastKeyAt;
	}

	/** Also counts omp's start, and a prompt over RPC, where there is no keyboard to watch. */
	get lastSeenAt(): number {
		this.#lastSeenAt = Math.min(this.#lastSeenAt, Date.now());
		return Math.max(this.#lastSeenAt, this.lastKeyAt ?? 0);
	}

	recordSubmit(): void {
		this.submittedAt = Date.now();
		this.#lastSeenAt = this.submittedAt;
	}

	/** omp drops the listener at a switch of session. */
	listen(): void {
		this.#unsubscribe?.();
		this.#unsubscribe = this.host.ctx.ui.onTerminalInput(() => {
			this.#lastKeyAt = Date.now();
			return undefined;
		});
	}

	/** While `$EDITOR` has the terminal, omp hears no keys, and the terminal is out of raw mode. It counts as typing. */
	isInEditor(): boolean {
		const isInEditor = this.host.ctx.mode === "tui" && process.stdin.isTTY && !process.stdin.isRaw;
		if (isInEditor) this.#lastKeyAt = Date.now();
		return isInEditor;
	}
}
