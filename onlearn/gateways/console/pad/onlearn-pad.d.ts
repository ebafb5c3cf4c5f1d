/** Each stroke is a list of `[x, y]`, with y growing downwards. */
export type Strokes = [number, number][][];
export type Label = string | number | boolean;

export interface Prediction {
  label: Label | null;
  scores: [Label, number][];
  unfamiliar?: boolean;
  /** The words, from a model of lines. */
  segments?: { text: string; strokes: number[]; line: number; confidence: number }[];
}

export interface Refusal extends Error {
  /** One of the protocol's error codes, such as `forbidden` or `unreachable`. */
  code?: string;
}

export interface Forgotten {
  forgotten: number;
  held: number;
  complete: boolean;
}

export type Messages = Record<
  | "surface" | "hint" | "undo" | "clear" | "guesses" | "words" | "correct" | "correction" | "accept"
  | "guessed" | "accepted" | "waiting" | "unfamiliar" | "unread" | "offline" | "failed" | "untaught"
  | "unlisted" | "pending",
  string
>;

export interface OnlearnPadEventMap extends HTMLElementEventMap {
  /** Null when the pad has been emptied. */
  guess: CustomEvent<Prediction | null>;
  accept: CustomEvent<{ label: Label; corrected: boolean; typed: boolean; strokes: Strokes; box?: [number, number] }>;
  taught: CustomEvent<{ id: string; label: Label }>;
  failure: CustomEvent<Refusal>;
}

export class OnlearnPad extends HTMLElement {
  /** The text that has been accepted or typed. */
  value: string;
  /** A copy of the ink that is not yet accepted. */
  strokes: Strokes;
  /** A writer's token, or a function that gives one for whoever is logged in. It is called for each drawing. */
  token: string | (() => string | Promise<string>) | null;
  among: Label[] | null;
  get messages(): Messages;
  set messages(messages: Partial<Messages>);
  name: string;
  disabled: boolean;
  required: boolean;
  /** Whether a stroke is under way. */
  readonly isWriting: boolean;
  readonly form: HTMLFormElement | null;
  readonly validity: ValidityState;
  readonly validationMessage: string;
  checkValidity(): boolean;
  reportValidity(): boolean;
  /** Takes back the last stroke, clearing or acceptance. */
  undo(): void;
  clear(): void;
  /** Asks again about the ink. */
  refresh(): void;
  /** Erases all that this writer has taught the pad's model. */
  forget(): Promise<Forgotten>;
  /** Sends one request. Replace it to send the pad's requests some other way. */
  request: (op: string, fields: Record<string, unknown>) => Promise<any>;
  addEventListener<K extends keyof OnlearnPadEventMap>(
    type: K, listener: (this: OnlearnPad, event: OnlearnPadEventMap[K]) => unknown, options?: boolean | AddEventListenerOptions,
  ): void;
  addEventListener(type: string, listener: EventListenerOrEventListenerObject, options?: boolean | AddEventListenerOptions): void;
}

declare global {
  interface HTMLElementTagNameMap {
    "onlearn-pad": OnlearnPad;
  }
}
