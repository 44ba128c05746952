// A child process with buffered output, and omp's RPC mode on top of that.

import { waitUntil } from "./wait";

export class Child {
	stdout = "";
	stderr = "";

	constructor(command, options) {
		this.process = Bun.spawn(command, { stdin: "ignore", stdout: "pipe", stderr: "pipe", ...options });
		const collectOutput = async name => {
			for await (const text of this.process[name].pipeThrough(new TextDecoderStream())) this[name] += text;
		};
		this.done = Promise.all([this.process.exited, collectOutput("stdout"), collectOutput("stderr")]).then(([code]) => ({
			code,
			stdout: this.stdout,
			stderr: this.stderr,
		}));
	}

	async kill(signal = "SIGKILL") {
		this.process.kill(signal);
		await this.process.exited;
	}
}

export class Rpc extends Child {
	#frames = [];

	get frames() {
		const completeLength = this.stdout.lastIndexOf("\n") + 1;
		for (const line of this.stdout.slice(0, completeLength).split("\n")) if (line) this.#frames.push(JSON.parse(line));
		this.stdout = this.stdout.slice(completeLength);
		return this.#frames;
	}

	get toasts() {
		return this.frames.filter(frame => frame.method === "notify").map(frame => frame.message);
	}

	/** The current countdown line. */
	get widget() {
		return this.frames.findLast(frame => frame.method === "setWidget" && frame.widgetKey === "auto-resume")
			?.widgetLines?.[0];
	}

	send(frame) {
		this.process.stdin.write(`${JSON.stringify(frame)}\n`);
		this.process.stdin.flush();
	}

	async call(frame) {
		const id = crypto.randomUUID();
		this.send({ ...frame, id });
		return (await waitUntil(() => this.frames.find(response => response.id === id))).data;
	}

	prompt(message) {
		this.send({ type: "prompt", message });
	}

	/** Runs `/auto-resume` and returns the next toast. */
	command(args) {
		const toastIndex = this.toasts.length;
		this.prompt(`/auto-resume ${args}`);
		return waitUntil(() => this.toasts[toastIndex]);
	}

	waitForToast(pattern) {
		return waitUntil(() => this.toasts.find(text => pattern.test(text)));
	}

	/** Waits until the countdown is shown and the failed run has ended. */
	async waitForCountdown() {
		await waitUntil(() => / in \d/.test(this.widget ?? ""));
		await this.waitForIdle();
	}

	async waitForIdle() {
		await waitUntil(async () => !(await this.call({ type: "get_state" })).isStreaming);
	}
}
