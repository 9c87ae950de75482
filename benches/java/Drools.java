package peers;

import java.util.concurrent.TimeUnit;
import org.drools.model.codegen.ExecutableModelProject;
import org.kie.api.KieBase;
import org.kie.api.KieServices;
import org.kie.api.conf.EventProcessingOption;
import org.kie.api.conf.KieBaseMutabilityOption;
import org.kie.api.conf.KieBaseOption;
import org.kie.api.definition.type.FactType;
import org.kie.api.io.ResourceType;
import org.kie.api.runtime.KieSession;
import org.kie.api.runtime.conf.ClockTypeOption;
import org.kie.api.runtime.conf.ThreadSafeOption;
import org.kie.api.time.SessionPseudoClock;
import org.kie.internal.utils.KieHelper;

/** Drools in stream mode on a pseudo clock. jvm.py picks the system properties per workload. */
final class Drools extends Peer {
    private static final boolean EXECUTABLE_MODEL = Boolean.getBoolean("executableModel");
    private static final int EVENTS_PER_FIRING = Integer.getInteger("eventsPerFiring", 1);

    private final KieBase base;

    Drools(String rules) {
        KieHelper helper = new KieHelper().addContent(rules, ResourceType.DRL);
        KieBaseOption[] options = {EventProcessingOption.STREAM, KieBaseMutabilityOption.DISABLED};
        base = EXECUTABLE_MODEL
                ? helper.build(ExecutableModelProject.class, options)
                : helper.build(options);
    }

    @Override
    public Object create(String type, String[] fields, Object[] values) throws Exception {
        FactType declared = base.getFactType("workload", type);
        Object event = declared.newInstance();
        for (int i = 0; i < fields.length; i++) {
            declared.set(event, fields[i], values[i]);
        }
        return event;
    }

    @Override
    long run(Events events, int count, Tally tally) {
        var configuration = KieServices.get().newKieSessionConfiguration();
        configuration.setOption(ClockTypeOption.PSEUDO);
        configuration.setOption(ThreadSafeOption.NO);
        KieSession session = base.newKieSession(configuration, null);
        session.setGlobal("tally", tally);
        SessionPseudoClock clock = session.getSessionClock();
        clock.advanceTime(events.start() - 1, TimeUnit.MILLISECONDS);
        Object[] objects = events.objects();

        long began = System.nanoTime();
        for (int first = 0; first < count; first += EVENTS_PER_FIRING) {
            for (int i = first; i < Math.min(count, first + EVENTS_PER_FIRING); i++) {
                clock.advanceTime(1, TimeUnit.MILLISECONDS);
                session.insert(objects[i]);
            }
            session.fireAllRules();
        }
        long nanoseconds = System.nanoTime() - began;
        session.dispose();
        return nanoseconds;
    }
}
