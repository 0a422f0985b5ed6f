export type { MessagesRequest } from '../model/stand-in/request.js';
export { harnessSuite } from './harness-suite.js';
export { type ProviderSuiteOptions, sandboxProviderSuite } from './provider-suite.js';
export { type Script, type StandIn, type StandInOptions, type Step, startStandIn } from './stand-in.js';
export type { SuiteOptions } from './suite-rig.js';
