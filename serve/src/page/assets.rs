//! The pages' styles and scripts, which are built in. The files of one page are simply joined.

macro_rules! joined {
    ($($file:literal),*) => { concat!($(include_str!(concat!("web/", $file))),*) };
}

/// What both pages draw with, and then one page's own.
macro_rules! script {
    ($($file:literal),*) => {
        concat!("\"use strict\";\n", joined!("text.js", "values.js", "axis.js", "address.js", "timeline.js", "list.js", $($file),*))
    };
}

pub(super) const REPORT_SCRIPT: &str = script!("histogram.js", "report.js");
pub(super) const REPORT_STYLE: &str = joined!("page.css", "report.css");

/// Each path of the live page, with its content type and its text.
pub(super) const LIVE: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("web/live.html")),
    ("/page/live.js", "text/javascript; charset=utf-8", script!("server.js", "health.js", "feed.js", "live.js")),
    ("/page/live.css", "text/css; charset=utf-8", joined!("page.css", "live.css")),
    ("/page/icon.svg", "image/svg+xml", include_str!("web/icon.svg")),
];
