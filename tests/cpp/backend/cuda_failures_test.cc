// These need no GPU.
#include <gmock/gmock.h>

#include "backend/cuda/classify.h"
#include "backend/cuda/discovery.h"

namespace linalgd::cuda {
namespace {

using testing::HasSubstr;

Trouble TroubleOf(const Symptoms& symptoms) { return Classify(symptoms, "").trouble(); }

TEST(Classify, AnErrorIsStickyIfItComesBackWhateverItsNumber) {
  EXPECT_EQ(TroubleOf({.first = cudaErrorInvalidValue}), Trouble::kBadCall);
  EXPECT_EQ(TroubleOf({cudaErrorInvalidValue, cudaErrorInvalidValue}), Trouble::kLostContext);
  EXPECT_EQ(TroubleOf({.first = cudaErrorUnknown}), Trouble::kLostContext);
  EXPECT_EQ(Classify({.lasting = cudaErrorAssert}, "").fault(), Fault::kAssert);
  EXPECT_EQ(Classify({.lasting = cudaErrorMisalignedAddress}, "").fault(), Fault::kDeviceFault);
}

TEST(Classify, ALibrarysFailedAllocationMayHideALostContext) {
  EXPECT_EQ(TroubleOf({.first = cudaErrorMemoryAllocation}), Trouble::kOutOfMemory);
  EXPECT_EQ(TroubleOf({.allocation_failed = true}), Trouble::kOutOfMemory);
  EXPECT_EQ(TroubleOf({.lasting = cudaErrorIllegalAddress, .allocation_failed = true}),
            Trouble::kLostContext);
}

TEST(Classify, MemoryErrorsCountAgainstTheCardEvenIfTheyClear) {
  EXPECT_EQ(TroubleOf({.first = cudaErrorECCUncorrectable}), Trouble::kBadHardware);
  EXPECT_EQ(TroubleOf({.lasting = cudaErrorNvlinkUncorrectable}), Trouble::kBadHardware);
}

TEST(Diagnosis, GivesTheCauseAndTheCure) {
  EXPECT_THAT(DriverComplaint(0, 13000), HasSubstr("no NVIDIA driver"));
  EXPECT_THAT(DriverComplaint(12040, 13000),
              testing::AllOf(HasSubstr("CUDA 12.4"), HasSubstr("CUDA 13.0"), HasSubstr("Upgrade")));
  EXPECT_EQ(DriverComplaint(13000, 13020), "");
  EXPECT_THAT(Cure(cudaErrorNoKernelImageForDevice), HasSubstr("LINALGD_CUDA_ARCHITECTURES"));
}

}  // namespace
}  // namespace linalgd::cuda
