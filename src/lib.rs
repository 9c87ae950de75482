//! An embedded, persistent store for complex event processing.
