// The parts that screens are made of.
export * from "./actions";
export * from "./bits";
export * from "./composing";
export * from "./CutOff";
export * from "./drafts";
export * from "./Form";
export * from "./Icon";
export * from "./layout";
export * from "./loading";
export * from "./Prose";
export * from "./Secret";
