package peers;

/** Counts a run's matches and sums the timestamps that they bind. */
public final class Tally {
    long count;
    long checksum;

    /** The name is the one that Esper calls on a subscriber. */
    public void update(long timestamps) {
        count++;
        checksum += timestamps;
    }
}
