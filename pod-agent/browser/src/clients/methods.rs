//! The methods that a client may send to its own pages, frames and workers.
//!
//! A method is listed if it reaches no further than that target and the data of its sites. So one that a later
//! Chromium adds is refused until somebody has judged it. [`super::orders`] has those that need more than a yes.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Each domain with its methods. Among those left out on purpose are `Input.setIgnoreInputEvents`, which would lock
/// a person out, and the `ServiceWorker` domain, which lists all sites.
const LISTED: &[(&str, &str)] = &[
    (
        "Accessibility",
        "disable enable getAXNodeAndAncestors getChildAXNodes getFullAXTree getPartialAXTree getRootAXNode queryAXTree",
    ),
    (
        "Animation",
        "disable enable getCurrentTime getPlaybackRate releaseAnimations resolveAnimation seekAnimations setPaused
         setPlaybackRate setTiming",
    ),
    ("Audits", "checkFormsIssues disable enable getEncodedResponse"),
    (
        "CSS",
        "addRule collectClassNames createStyleSheet disable enable forcePseudoState getBackgroundColors
         getComputedStyleForNode getInlineStylesForNode getLayersForNode getMatchedStylesForNode getMediaQueries
         getPlatformFontsForNode getStyleSheetText resolveValues setEffectivePropertyValueForNode setMediaText
         setRuleSelector setStyleSheetText setStyleTexts startRuleUsageTracking stopRuleUsageTracking takeCoverageDelta",
    ),
    (
        "CacheStorage",
        "deleteCache deleteEntry requestCacheNames requestCachedResponse requestEntries",
    ),
    ("Console", "clearMessages disable enable"),
    (
        "DOM",
        "collectClassNamesFromSubtree copyTo describeNode disable discardSearchResults enable focus getAnchorElement
         getAttributes getBoxModel getContainerForNode getContentQuads getDocument getElementByRelation
         getFlattenedDocument getFrameOwner getNodeForLocation getNodesForSubtreeByStyle getOuterHTML getSearchResults
         getTopLayerElements hideHighlight highlightNode highlightRect markUndoableState moveTo performSearch
         pushNodeByPathToFrontend pushNodesByBackendIdsToFrontend querySelector querySelectorAll redo removeAttribute
         removeNode requestChildNodes requestNode resolveNode scrollIntoViewIfNeeded setAttributeValue
         setAttributesAsText setFileInputFiles setInspectedNode setNodeName setNodeValue setOuterHTML undo",
    ),
    (
        "DOMDebugger",
        "getEventListeners removeDOMBreakpoint removeEventListenerBreakpoint removeXHRBreakpoint setDOMBreakpoint
         setEventListenerBreakpoint setXHRBreakpoint",
    ),
    ("DOMSnapshot", "captureSnapshot disable enable getSnapshot"),
    (
        "DOMStorage",
        "clear disable enable getDOMStorageItems removeDOMStorageItem setDOMStorageItem",
    ),
    (
        "Debugger",
        "continueToLocation disable enable evaluateOnCallFrame getPossibleBreakpoints getScriptSource getStackTrace pause
         removeBreakpoint restartFrame resume searchInContent setAsyncCallStackDepth setBlackboxExecutionContexts
         setBlackboxPatterns setBlackboxedRanges setBreakpoint setBreakpointByUrl setBreakpointOnFunctionCall
         setBreakpointsActive setInstrumentationBreakpoint setPauseOnExceptions setReturnValue setScriptSource
         setSkipAllPauses setVariableValue stepInto stepOut stepOver",
    ),
    ("DeviceAccess", "cancelPrompt disable enable selectPrompt"),
    (
        "DeviceOrientation",
        "clearDeviceOrientationOverride setDeviceOrientationOverride",
    ),
    (
        "Emulation",
        "canEmulate clearDeviceMetricsOverride clearDevicePostureOverride clearDisplayFeaturesOverride
         clearGeolocationOverride clearIdleOverride getOverriddenSensorInformation getScreenInfos resetPageScaleFactor
         setAutoDarkModeOverride setAutomationOverride setCPUThrottlingRate setDataSaverOverride
         setDefaultBackgroundColorOverride setDeviceMetricsOverride setDevicePostureOverride setDisabledImageTypes
         setDisplayFeaturesOverride setDocumentCookieDisabled setEmitTouchEventsForMouse setEmulatedMedia
         setEmulatedOSTextScale setEmulatedVisionDeficiency setFocusEmulationEnabled setGeolocationOverride
         setHardwareConcurrencyOverride setIdleOverride setLocaleOverride setNavigatorOverrides setPageScaleFactor
         setSafeAreaInsetsOverride setScriptExecutionDisabled setScrollbarsHidden setSensorOverrideEnabled
         setSensorOverrideReadings setSmallViewportHeightDifferenceOverride setTimezoneOverride setTouchEmulationEnabled
         setUserAgentOverride setVirtualTimePolicy setVisibleSize",
    ),
    (
        "Fetch",
        "continueRequest continueResponse continueWithAuth disable enable failRequest fulfillRequest getResponseBody
         takeResponseBodyAsStream",
    ),
    (
        "HeapProfiler",
        "collectGarbage disable enable getHeapObjectId getObjectByHeapObjectId getSamplingProfile startSampling
         startTrackingHeapObjects stopSampling stopTrackingHeapObjects takeHeapSnapshot",
    ),
    ("IO", "close read resolveBlob"),
    (
        "IndexedDB",
        "clearObjectStore deleteDatabase deleteObjectStoreEntries disable enable getMetadata requestData requestDatabase
         requestDatabaseNames",
    ),
    (
        "Input",
        "cancelDragging dispatchDragEvent dispatchKeyEvent dispatchMouseEvent dispatchTouchEvent emulateTouchFromMouseEvent
         imeSetComposition insertText setInterceptDrags synthesizeScrollGesture",
    ),
    ("Inspector", "disable enable"),
    (
        "Log",
        "clear disable enable startViolationsReport stopViolationsReport",
    ),
    (
        "Network",
        "clearBrowserCache clearBrowserCookies deleteCookies disable emulateNetworkConditions emulateNetworkConditionsByRule
         enable getAllCookies getCertificate getCookies getRequestPostData getResponseBody getSecurityIsolationStatus
         loadNetworkResource overrideNetworkState replayXHR searchInResponseBody setAttachDebugStack setBlockedURLs setBypassServiceWorker
         setCacheDisabled setCookie setCookies setExtraHTTPHeaders setUserAgentOverride streamResourceContent",
    ),
    (
        "Overlay",
        "disable enable hideHighlight highlightFrame highlightNode highlightQuad highlightRect",
    ),
    (
        "Page",
        "addScriptToEvaluateOnNewDocument bringToFront captureScreenshot captureSnapshot close createIsolatedWorld disable
         enable getAppManifest getFrameTree getLayoutMetrics getNavigationHistory getPermissionsPolicyState
         getResourceContent getResourceTree handleJavaScriptDialog navigate navigateToHistoryEntry printToPDF reload
         removeScriptToEvaluateOnNewDocument resetNavigationHistory screencastFrameAck searchInResource setBypassCSP
         setDocumentContent setDownloadBehavior setFontFamilies setFontSizes setInterceptFileChooserDialog
         setLifecycleEventsEnabled setPrerenderingAllowed startScreenRecording startScreencast stopLoading
         stopScreenRecording stopScreencast",
    ),
    ("Performance", "disable enable getMetrics setTimeDomain"),
    ("PerformanceTimeline", "enable"),
    (
        "Profiler",
        "disable enable getBestEffortCoverage setSamplingInterval start startPreciseCoverage stop stopPreciseCoverage
         takePreciseCoverage",
    ),
    (
        "Runtime",
        "addBinding awaitPromise callFunctionOn compileScript disable discardConsoleEntries enable evaluate
         getExceptionDetails getHeapUsage getIsolateId getProperties globalLexicalScopeNames queryObjects releaseObject
         releaseObjectGroup removeBinding runIfWaitingForDebugger runScript setAsyncCallStackDepth
         setMaxCallStackSizeToCapture terminateExecution",
    ),
    ("Security", "disable enable setIgnoreCertificateErrors"),
    (
        "Storage",
        "clearDataForOrigin clearDataForStorageKey getStorageKey getStorageKeyForFrame getUsageAndQuota",
    ),
    ("Tracing", "end getCategories start"),
    (
        "WebAuthn",
        "addCredential addVirtualAuthenticator clearCredentials disable enable getCredential getCredentials
         removeCredential removeVirtualAuthenticator setAutomaticPresenceSimulation setCredentialProperties
         setResponseOverrideBits setUserVerified",
    ),
];

pub fn is_listed(method: &str) -> bool {
    static METHODS: LazyLock<HashSet<(&str, &str)>> = LazyLock::new(|| {
        let mut methods = HashSet::new();
        for (domain, names) in LISTED {
            methods.extend(names.split_whitespace().map(|name| (*domain, name)));
        }
        methods
    });
    method
        .split_once('.')
        .is_some_and(|method| METHODS.contains(&method))
}

/// Whether a method only lets a page go on that is waiting for the client. These pass while a person has control,
/// or the person's own page would hang at its next request, frame or popup.
pub fn only_unblocks(method: &str) -> bool {
    matches!(
        method,
        "Debugger.resume"
            | "Fetch.continueRequest"
            | "Fetch.continueResponse"
            | "Fetch.continueWithAuth"
            | "Fetch.failRequest"
            | "Fetch.fulfillRequest"
            | "Fetch.getResponseBody"
            | "Page.screencastFrameAck"
            | "Runtime.runIfWaitingForDebugger"
    )
}

/// Whether a method gives a new page, frame or worker the standing rules of its client, such as routes and scripts.
/// For a target that is waiting to start, these pass too.
pub fn sets_up(method: &str) -> bool {
    let is_setting = ["Emulation.set", "Network.set", "Network.emulate"]
        .iter()
        .any(|start| method.starts_with(start));
    (is_setting && !method.contains("Cookie"))
        || method.ends_with(".enable")
        || matches!(
            method,
            "Page.addScriptToEvaluateOnNewDocument"
                | "Page.getFrameTree"
                | "Page.setBypassCSP"
                | "Page.setLifecycleEventsEnabled"
                | "Runtime.addBinding"
                | "Security.setIgnoreCertificateErrors"
                | "Target.setAutoAttach"
        )
}
