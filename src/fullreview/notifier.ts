import { isMainThread } from "node:worker_threads";
import type { OpencodeClient, TextPart, TuiShowToastData } from "@opencode-ai/sdk";

type ToastVariant = NonNullable<TuiShowToastData["body"]>["variant"];

/** Longer than the review's heartbeat interval, so that a toast is visible throughout the review. */
const PROGRESS_TOAST_DURATION_MS = 45_000;
const RESULT_TOAST_DURATION_MS = 15_000;

/** Shows messages to a session's user, without a model call. Never throws: a UI error must not abort a review. */
export class SessionNotifier {
  constructor(private readonly client: OpencodeClient) {}

  showToast(variant: ToastVariant, message: string): void {
    const duration = variant === "info" ? PROGRESS_TOAST_DURATION_MS : RESULT_TOAST_DURATION_MS;
    this.client.tui.showToast({ body: { title: "Assize", variant, message, duration } }).catch(() => {});
  }

  notifyUser(variant: ToastVariant, message: string): void {
    this.showToast(variant, message);
    // `opencode run` shows neither toasts nor errors thrown by hooks. The TUI loads plugins in a worker thread.
    if (isMainThread) process.stderr.write(`assize: ${message}\n`);
  }

  /** Changes `part` in place, for the pending model call, and in the stored session, for the user and later calls. */
  async replaceMessageText(part: TextPart, text: string): Promise<void> {
    part.text = text;
    // The client that plugins receive has no method for this route.
    const { _client: httpClient } = this.client as unknown as { _client: { patch(request: object): Promise<unknown> } };
    const url = `/session/${part.sessionID}/message/${part.messageID}/part/${part.id}`;
    await httpClient.patch({ url, body: part, headers: { "content-type": "application/json" } }).catch(() => {});
  }
}
